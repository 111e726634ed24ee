import Fastify, { type FastifyError, type FastifyInstance } from 'fastify';
import type { Server } from 'node:https';
import type { Logger } from 'pino';
import { SECOND } from '../durations.ts';
import type { Metrics } from '../telemetry/metrics.ts';
import { collectBodies, MAX_BODY_BYTES, parseBody } from './body.ts';
import { mutate } from './mutate.ts';
import { REVIEW_VERSION, type ReviewRequest, requestOf } from './review.ts';
import { validate } from './validate.ts';

/** The API server drops idle connections after 90 s, and does not retry a POST on one that we closed first. */
const KEEP_ALIVE = 120 * SECOND;
/** The API server gives up after 2 s, so a slower sender only takes up memory. */
const SEND_WITHIN = 5 * SECOND;
/** Bounds the memory that small bodies and TLS buffers can take. */
const MAX_CONNECTIONS = 1000;

interface Answer {
  result: 'patched' | 'unchanged' | 'allowed' | 'warned' | 'denied';
  response: object;
}

function answerMutation(request: ReviewRequest): Answer {
  const { uid } = request;
  const operation = mutate(request);
  if (!operation) return { result: 'unchanged', response: { uid, allowed: true } };
  const patch = btoa(JSON.stringify([operation]));
  return { result: 'patched', response: { uid, allowed: true, patchType: 'JSONPatch', patch } };
}

function answerValidation(request: ReviewRequest): Answer {
  const { denial, warnings } = validate(request);
  const response = { uid: request.uid, allowed: !denial, warnings: warnings[0] ? warnings : undefined };
  if (denial) return { result: 'denied', response: { ...response, status: { code: 400, message: denial } } };
  return { result: response.warnings ? 'warned' : 'allowed', response };
}

/** Serves no TLS until it is given a certificate with `server.setSecureContext`. */
export function admissionApp(
  log: Logger,
  metrics: Metrics,
  draining: () => boolean,
): FastifyInstance<Server> {
  const app = Fastify({
    https: {
      handshakeTimeout: SEND_WITHIN,
      headersTimeout: SEND_WITHIN,
      connectionsCheckingInterval: SECOND,
    },
    bodyLimit: MAX_BODY_BYTES,
    keepAliveTimeout: KEEP_ALIVE,
    requestTimeout: SEND_WITHIN,
    // The API server appends `?timeout=`, which nothing here reads.
    routerOptions: { querystringParser: () => ({}) },
  });
  app.server.maxConnections = MAX_CONNECTIONS;
  collectBodies(app);

  for (const [webhook, answer] of Object.entries({ mutate: answerMutation, validate: answerValidation })) {
    app.post<{ Body: Buffer | undefined }>(`/${webhook}`, {
      handler({ body }, reply) {
        const started = performance.now();
        const request = requestOf(parseBody(body));
        const { result, response } = answer(request);
        // Moves the API server off its kept connections while this process can still answer on them.
        if (draining()) reply.header('connection', 'close');
        reply.send({ apiVersion: REVIEW_VERSION, kind: 'AdmissionReview', response });
        metrics.reviewed(webhook, result, performance.now() - started);
        log.debug({ webhook, uid: request.uid, kind: request.kind, result }, 'Answered a review.');
      },
      errorHandler({ statusCode = 500, code, message }: FastifyError, _request, reply) {
        const cause = code === 'FST_ERR_CTP_BODY_TOO_LARGE' ? 'the body is over 16 MiB' : message;
        metrics.refusedReviews.inc({ webhook, code: statusCode });
        log[statusCode === 500 ? 'error' : 'debug']({ webhook, statusCode }, `Refused a request: ${cause}`);
        // Closing on a sender in mid-body would reset the connection before it has read the answer.
        reply.removeHeader('connection').code(statusCode).send({ error: cause });
      },
    });
  }
  return app;
}
