import which from 'which';
import { causeOf } from '../../../src/cause.ts';
import { install, webhookLabels } from '../../support/hostdrift.ts';
import { startPlane } from '../../support/plane.ts';
import { run } from '../../support/processes.ts';
import { until } from '../../support/until.ts';
import { progress } from '../report.ts';
import { captureReviews } from '../reviews.ts';
import { startHostdrift } from '../server.ts';
import { range } from '../statistics.ts';
import { peakMB } from '../usage.ts';
import { timeCreates } from './creates.ts';
import { saturate } from './load.ts';
import { startBare, startPepr } from './peers.ts';
import { printCreates, printLoad, printStarts, printRatios } from './tables.ts';

const RESTARTS = 5;

/** The servers take turns, so that a slow spell of the machine falls on all of them. */
async function compare(servers, reviews, { rounds, roundSeconds }) {
  const results = servers.map(({ name }) => ({ name, rounds: reviews.map(() => []) }));
  for (const round of range(rounds + 1)) {
    progress(round === 0 ? 'Warming up' : `Round ${round} of ${rounds}`);
    for (const [size, review] of reviews.entries()) {
      for (const [index, server] of servers.entries()) {
        const measured = await saturate(server, review, roundSeconds);
        if (round > 0) results[index].rounds[size].push(measured);
      }
    }
  }
  return results.map((result, index) => ({ ...result, peakMB: peakMB(servers[index].child) }));
}

async function timeRestarts(plane) {
  const times = [];
  while (times.length < RESTARTS) {
    const server = await startHostdrift(plane);
    times.push(server.readyMs);
    await server.stop();
  }
  return times;
}

export async function benchAdmission(options) {
  if (!which.sync('wrk', { nothrow: true })) throw new Error('wrk is not on PATH; Debian packages it as wrk');
  const [wrk] = /^wrk \S+/.exec((await run('wrk', ['--version'])).stdout);
  progress('Starting a control plane, and capturing reviews');
  const plane = await startPlane({ controllers: false });
  const reviews = await captureReviews(plane);
  await install(plane);
  const hostdrift = await startHostdrift(plane);
  const pepr = await startPepr(plane).catch((error) => {
    console.log(`Pepr is left out, as it could not be set up: ${causeOf(error)}\n`);
  });
  const peers = [await startBare(plane), pepr].filter(Boolean);

  const results = await compare([hostdrift, ...peers], reviews, options);
  await Promise.all(peers.map(({ child }) => child.stop()));
  printLoad(results, reviews, { ...options, wrk });
  printRatios(results, reviews);

  progress('Timing creates and starts');
  await until('the webhook to label', () => webhookLabels(plane));
  printCreates({ 'Host-network': await timeCreates(plane, true), Ordinary: await timeCreates(plane, false) });
  await hostdrift.stop();
  printStarts(hostdrift.readyMs, await timeRestarts(plane));
  await plane.stop();
}
