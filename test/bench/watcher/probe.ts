import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { start } from '../../support/processes.ts';
import { percentile } from '../statistics.ts';
import { between } from './audit.ts';

export const PROBES_PER_SECOND = 50;

/** In a process of its own, so that the time this one spends on the cluster is not counted as hostdrift's. */
export async function startProber(plane, review) {
  const script = fileURLToPath(new URL('prober.js', import.meta.url));
  const warmUp = JSON.stringify({ url: `${plane.url}/livez`, ca: plane.ca });
  const child = start(process.execPath, [script, review, PROBES_PER_SECOND, warmUp], {
    stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
  });
  await once(child, 'message');
  return {
    stop: child.stop,
    begin: ({ url, ca }) => child.send({ url, ca }),
    /** Counts the reviews that were sent within a span of time. */
    async end(from = 0, to = Infinity) {
      child.send({});
      const samples = between((await once(child, 'message'))[0], from, to);
      const times = samples.map(({ ms }) => ms);
      return {
        p99: percentile(times, 99),
        sent: samples.length,
        failed: samples.filter(({ ok }) => !ok).length,
      };
    },
  };
}
