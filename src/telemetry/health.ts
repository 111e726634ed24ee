import Fastify, { type FastifyInstance } from 'fastify';
import { SECOND } from '../durations.ts';
import type { Metrics } from './metrics.ts';

/** `whyUnready` returns nothing while admission can be served. */
export function healthApp(metrics: Metrics, whyUnready: () => string | undefined): FastifyInstance {
  const app = Fastify({ connectionTimeout: 10 * SECOND });
  // Never depends on the API server: a restart would not bring that back, and would lose the repeat counts.
  app.get('/livez', () => 'ok\n');
  app.get('/readyz', (_request, reply) => {
    const cause = whyUnready();
    reply.code(cause ? 503 : 200).send(`${cause ?? 'ok'}\n`);
  });
  app.get('/metrics', (_request, reply) => {
    reply.type(metrics.registry.contentType);
    return metrics.scrape();
  });
  return app;
}
