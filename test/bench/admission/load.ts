import jsonPatch from 'fast-json-patch';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { request } from '../../support/http.ts';
import { LABEL } from '../../support/objects.ts';
import { mustRun } from '../../support/processes.ts';
import { cpuMs } from '../usage.ts';

export const CONNECTIONS = 8;
const SCRIPT = fileURLToPath(new URL('post.lua', import.meta.url));

/** Sends one review and applies its patch. Resolves to the text that every later answer must hold. */
async function checkAnswer({ name, url, ca, labels }, review) {
  const body = readFileSync(review, 'utf8');
  const { uid, object } = JSON.parse(body).request;
  const headers = { 'content-type': 'application/json' };
  const { status, text } = await request(url, { method: 'POST', body, headers, ca });
  const { response } = status === 200 ? JSON.parse(text) : {};
  if (response?.uid !== uid || !response.allowed) throw new Error(`${name} answered ${status}: ${text}`);
  if (!labels) return uid;
  const { newDocument } = jsonPatch.applyPatch(object, JSON.parse(atob(response.patch)), true);
  const { metadata } = newDocument.spec.template ?? newDocument;
  if (metadata.labels[LABEL] !== 'true') throw new Error(`${name} did not add the label: ${text}`);
  return response.patch;
}

/** Keeps a server as busy as it can be, and fails unless every answer is right. */
export async function saturate(server, review, seconds) {
  const env = { REVIEW: review, EXPECTED: await checkAnswer(server, review) };
  const args = ['-t1', `-c${CONNECTIONS}`, `-d${seconds}s`, '--timeout=10s', '-s', SCRIPT, server.url];
  const cpuBefore = cpuMs(server.child);
  const output = await mustRun('wrk', args, { env });
  const cpu = cpuMs(server.child) - cpuBefore;
  const { reviews, failed, us, p50, p99 } = JSON.parse(output.trim().split('\n').at(-1));
  if (failed > 0) throw new Error(`${server.name} failed ${failed} of ${reviews} reviews`);
  return { perSecond: (reviews / us) * 1e6, p50: p50 / 1000, p99: p99 / 1000, cpuUs: (cpu * 1000) / reviews };
}
