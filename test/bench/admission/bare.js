// The floor for any webhook on Node: it parses the review, and answers with its UID.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';

const { PORT, SSL_CERT_PATH, SSL_KEY_PATH } = process.env;

createServer({ cert: readFileSync(SSL_CERT_PATH), key: readFileSync(SSL_KEY_PATH) }, (incoming, reply) => {
  const chunks = [];
  incoming.on('data', (chunk) => chunks.push(chunk));
  incoming.on('end', () => {
    const { apiVersion, kind, request } = JSON.parse(Buffer.concat(chunks).toString());
    reply.setHeader('content-type', 'application/json');
    reply.end(JSON.stringify({ apiVersion, kind, response: { uid: request.uid, allowed: true } }));
  });
}).listen(Number(PORT), '127.0.0.1');
