// Sends reviews at a fixed rate, answered or not: waiting for each would hide a stall from the percentiles.
import { readFileSync } from 'node:fs';
import { Agent, request } from 'node:https';
import { text } from 'node:stream/consumers';

const [review, perSecond, warmUp] = process.argv.slice(2);
const body = readFileSync(review);
const agent = new Agent({ keepAlive: true });
const headers = { 'content-type': 'application/json' };

async function probe({ url, ca }) {
  const [at, started] = [Date.now(), performance.now()];
  const options = { method: 'POST', agent, ca, headers, signal: AbortSignal.timeout(10_000) };
  const ok = await new Promise((resolve, reject) =>
    request(url, options, resolve).on('error', reject).end(body),
  )
    .then(async (answer) => (await text(answer)).includes('"patch"') && answer.statusCode === 200)
    .catch(() => false);
  return { at, ms: performance.now() - started, ok };
}

let timer;
const samples = [];
process.on('message', async (target) => {
  if (target.url) return void (timer = setInterval(() => samples.push(probe(target)), 1000 / perSecond));
  clearInterval(timer);
  process.send(await Promise.all(samples.splice(0)));
});
// The API server's own client would not be cold either.
for (let n = 0; n < 5; n++) await probe(JSON.parse(warmUp));
process.send('ready');
