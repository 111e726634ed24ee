import { statSync } from 'node:fs';
import { figure, printTable } from '../report.ts';
import { median, percentile } from '../statistics.ts';
import { CREATES } from './creates.ts';
import { CONNECTIONS } from './load.ts';

const sizeOf = (review) => figure(statSync(review).size / 1000, ' KB');

export function printLoad(results, reviews, { rounds, roundSeconds, wrk }) {
  const rows = reviews.flatMap((review, size) =>
    results.map((server) => {
      const middle = (key) => median(server.rounds[size].map((round) => round[key]));
      return [
        sizeOf(review),
        server.name,
        figure(middle('perSecond')),
        figure(middle('p50'), ' ms', 2),
        figure(middle('p99'), ' ms', 2),
        figure(middle('cpuUs'), ' µs'),
        figure(server.peakMB, ' MB'),
      ];
    }),
  );
  printTable(
    'Admission under full load',
    [['Review', 'Server', 'Reviews a second', 'p50', 'p99', 'CPU per review', 'Peak memory'], ...rows],
    `Medians of ${rounds} rounds of ${roundSeconds} s, by ${wrk} on ${CONNECTIONS} connections. Peak memory is over both sizes.`,
  );
}

export function printRatios([hostdrift, ...peers], reviews) {
  const ratio = (peer, size) =>
    median(hostdrift.rounds[size].map(({ cpuUs }, round) => cpuUs / peer.rounds[size][round].cpuUs));
  printTable(
    "hostdrift's CPU per review",
    [
      ['Against', ...reviews.map(sizeOf)],
      ...peers.map((peer) => [peer.name, ...reviews.map((_, size) => figure(ratio(peer, size), 'x', 3))]),
    ],
    'Each is the median of the ratios within a round.',
  );
}

export function printCreates(timesByPod) {
  const rows = Object.entries(timesByPod).map(([kind, { hooked, unhooked }]) => [
    kind,
    ...[
      median(unhooked),
      median(hooked),
      median(hooked) - median(unhooked),
      percentile(hooked, 95) - percentile(unhooked, 95),
    ].map((ms) => figure(ms, ' ms', 2)),
  ]);
  printTable(
    'Creating a pod at the API server',
    [['Pod', 'Without hostdrift', 'With it', 'Added', 'Added at p95'], ...rows],
    `Medians of ${CREATES} creates each, in turns with a namespace that the webhooks leave out.`,
  );
}

export const printStarts = (firstMs, restartsMs) =>
  printTable('Process start to /readyz', [
    ['First start, which makes the CA', `Restart, median of ${restartsMs.length}`],
    [figure(firstMs, ' ms'), figure(median(restartsMs), ' ms')],
  ]);
