import { DEFAULT_RULES } from '../../../src/policy/rules.ts';
import { figure, printTable, verdict } from '../report.ts';
import { PROBES_PER_SECOND } from './probe.ts';
import { CHURN_MINUTES, HEARTBEAT_MINUTES } from './soak.ts';

const RATE = DEFAULT_RULES.maxDeletesPerSecond;

const row = (what, show, target = '', meets) => ({ what, show, target, meets });

/** A row for one number, with an upper limit or none. */
const quantity = (what, valueOf, unit, decimals, limit) =>
  row(
    what,
    (result) => figure(valueOf(result), unit, decimals),
    limit && `at most ${limit}${unit}`,
    limit && ((result) => valueOf(result) <= limit),
  );

const admissionDuring = (what, phase) =>
  row(
    `Admission p99 during ${what}`,
    ({ [phase]: { admission } }) =>
      `${figure(admission.p99, ' ms', 1)} of ${figure(admission.sent)}${admission.failed ? `, ${admission.failed} failed` : ''}`,
    'under 50 ms',
    ({ [phase]: { admission } }) => admission.p99 < 50 && admission.failed === 0,
  );

const rowsAgainst = (smallest) => [
  row('Host-network pods', ({ pods }) => figure(pods)),
  row('Size of a node, and of a pod', ({ nodeBytes, podBytes }) =>
    [nodeBytes, podBytes].map((bytes) => figure(bytes / 1000, ' KB', 1)).join(', '),
  ),
  quantity('Process start to the first delete', ({ start }) => start.firstDeleteSeconds, ' s', 1, 15),
  quantity('CPU for start-up', ({ start }) => start.cpuSeconds, ' s', 1),
  quantity('Node update to DELETE, p50', ({ soak }) => soak.toDelete.p50, ' ms', 1),
  quantity('Node update to DELETE, p95', ({ soak }) => soak.toDelete.p95, ' ms', 1, 50),
  quantity('Peak memory after start-up', ({ start }) => start.peakMB, ' MB', 0),
  quantity('Peak memory after the soak and a relist', ({ relist }) => relist.peakMB, ' MB', 0, 150),
  quantity('Peak memory after the storm too', ({ storm }) => storm.peakMB, ' MB', 0),
  row(
    'Memory in the second and last fifth of the soak',
    ({ soak }) =>
      `${figure(soak.earlyMB)} to ${figure(soak.lateMB, ' MB')} (${figure(soak.minutes, ' min', 1)})`,
    'flat: grows by 5% at most',
    ({ soak }) => soak.lateMB <= soak.earlyMB * 1.05,
  ),
  quantity('CPU during the soak', ({ soak }) => soak.cores * 1000, ' millicores', 0),
  quantity('Relist', ({ relist }) => relist.seconds, ' s', 1),
  row('Storm: pods removed while it was followed', ({ storm }) => figure(storm.removed)),
  row(
    'Storm: removals a second',
    ({ storm }) => figure(storm.perSecond, '', 1),
    `the limit of ${RATE}, within 5%`,
    ({ storm }) => Math.abs(storm.perSecond / RATE - 1) <= 0.05,
  ),
  row(
    'Storm: CPU per removed pod',
    ({ storm }) => figure(storm.cpuMsPerPod, ' ms', 2),
    smallest && `at most 1.5x that at ${figure(smallest.nodes)} nodes`,
    smallest && (({ storm }) => storm.cpuMsPerPod <= smallest.storm.cpuMsPerPod * 1.5),
  ),
  row('Backfill: pods labelled during the soak', ({ soak }) => figure(soak.backfill.labelled)),
  quantity('Backfill: most patches in a second', ({ soak }) => soak.backfill.mostPerSecond, '', 0, 50),
  row(
    'Backfill: most patches while a delete was due',
    ({ start, soak }) => Math.max(start.patchesInBacklog, soak.backfill.mostAhead),
    'only the 1 already sent',
    ({ start, soak }) => Math.max(start.patchesInBacklog, soak.backfill.mostAhead) <= 1,
  ),
  admissionDuring('start-up', 'start'),
  admissionDuring('the relist', 'relist'),
  admissionDuring('the storm', 'storm'),
  quantity('`check`, with a few pods stale', ({ check }) => check.seconds, ' s', 1, 10),
  quantity('`check`, with all stale', ({ check }) => check.table, ' s', 1, 10),
  quantity('`check -o json`, with all stale', ({ check }) => check.json, ' s', 1, 10),
  row(
    '`check`: updates of its progress on a terminal',
    ({ check }) => (Number.isNaN(check.progressLines) ? 'needs `script`' : check.progressLines),
    'some',
    ({ check }) => check.progressLines > 0,
  ),
];

export function printWatcher(results) {
  const rows = rowsAgainst(results.length > 1 ? results[0] : undefined).map(
    ({ what, show, target, meets }) => [
      what,
      ...results.map(show),
      target,
      meets ? verdict(results.every(meets)) : '',
    ],
  );
  printTable(
    'The watcher',
    [['', ...results.map(({ nodes }) => figure(nodes, ' nodes')), 'Target', 'Result'], ...rows],
    `The DaemonSet controller and the kubelets are simulated. In the soak, each node has a heartbeat every ${HEARTBEAT_MINUTES} min and loses a pod every ${CHURN_MINUTES}. The admission rows send ${PROBES_PER_SECOND} reviews a second, whose CPU is counted in.`,
  );
}
