// Reads reviews within a fixed amount of memory, whoever sends them.
import type { FastifyInstance } from 'fastify';
import { Transform } from 'node:stream';
import { Refusal } from './review.ts';

const MIB = 1024 * 1024;

/** A review holds an object twice, and the API server takes objects of up to 3 MiB before JSON escapes. */
export const MAX_BODY_BYTES = 16 * MIB;
/** Shared by all large bodies that are still arriving. */
const MAX_PENDING_BYTES = 32 * MIB;
/** Most reviews are smaller, and large ones never crowd them out. */
const SMALL_BODY_BYTES = 64 * 1024;
/** Parsed, one byte of text can become a value of 200, so size alone does not bound memory. */
const MAX_VALUES = 400_000;

/** Every value but the root follows one of these bytes. Counting those in strings too only errs on the safe side. */
function hasTooManyValues(body: Buffer): boolean {
  if (body.length <= MAX_VALUES) return false;
  let values = 0;
  for (const byte of Buffer.from('[{,')) {
    for (let at = body.indexOf(byte); at >= 0; at = body.indexOf(byte, at + 1)) {
      if (++values > MAX_VALUES) return true;
    }
  }
  return false;
}

const decoder = new TextDecoder();

export function parseBody(body: Buffer | undefined): unknown {
  if (!body?.length) throw new Refusal(400, 'the body is empty');
  if (hasTooManyValues(body))
    throw new Refusal(413, `the body has more than ${MAX_VALUES} brackets and commas`);
  try {
    return JSON.parse(decoder.decode(body));
  } catch {
    // The parser's own message quotes the text, which can hold secrets.
    throw new Refusal(400, 'the body is not valid JSON, or is cut short');
  }
}

/** Hands every body over as bytes: Fastify's own JSON parser refuses `__proto__`, a legal key in a user's object. */
export function collectBodies(app: FastifyInstance): void {
  app.removeAllContentTypeParsers();
  // Fastify finds a parser sooner by its name.
  app.addContentTypeParser(['application/json', '*'], { parseAs: 'buffer' }, (_request, body, done) =>
    done(null, body),
  );

  let pendingBytes = 0;
  app.addHook('preParsing', (request, reply, payload, done) => {
    if (Number(request.headers['content-length']) <= SMALL_BODY_BYTES) return done();
    let bytes = 0;
    const release = (): void => {
      pendingBytes -= bytes;
      bytes = 0;
    };
    const metered = new Transform({
      transform(chunk: Buffer, _encoding, pass) {
        bytes += chunk.length;
        pendingBytes += chunk.length;
        if (bytes <= SMALL_BODY_BYTES || pendingBytes <= MAX_PENDING_BYTES) return pass(null, chunk);
        // At once, or the others would be refused for its bytes too.
        release();
        pass(new Refusal(503, 'too many large reviews are arriving at once'));
      },
    });
    reply.raw.once('close', () => {
      // What is left of a refused body is thrown away as it comes.
      payload.unpipe(metered).resume();
      metered.destroy();
      release();
    });
    done(null, payload.pipe(metered));
  });
}
