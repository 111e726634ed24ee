import { figure, printTable } from '../report.ts';
import { PROBES_PER_SECOND } from './probe.ts';
import { CHURN_MINUTES, HEARTBEAT_MINUTES, REBOOTS_PER_MINUTE } from './soak.ts';

const figures = (values, unit, decimals) =>
  values.map((value) => figure(value, '', decimals)).join(' / ') + unit;
const seconds = (...values) => figures(values, ' s', 1);
const megabytes = (...values) => figures(values, ' MB');
const delays = ({ toDelete }) => figures([toDelete.p50, toDelete.p95], ' ms');

const ROWS = {
  'Host-network pods': ({ pods }) => figure(pods),
  'Size of a node / a pod': ({ nodeBytes, podBytes }) =>
    figures([nodeBytes / 1000, podBytes / 1000], ' KB', 1),
  'Process start to the first delete': ({ start }) => seconds(start.firstDeleteSeconds),
  'CPU for start-up': ({ start }) => seconds(start.cpuSeconds),
  'Node update to DELETE, p50 / p95': ({ soak }) => delays(soak),
  'Peak memory after start-up / the soak and a relist / the storm': ({ start, relist, storm }) =>
    megabytes(start.peakMB, relist.peakMB, storm.peakMB),
  'Memory in the second / last fifth of the soak': ({ soak }) => megabytes(soak.earlyMB, soak.lateMB),
  'Length of the soak': ({ soak }) => figure(soak.minutes, ' min', 1),
  'CPU in the soak': ({ soak }) => figure(soak.cores * 1000, ' millicores'),
  Relist: ({ relist }) => seconds(relist.seconds),
  'Storm: removals a second': ({ storm }) => figure(storm.perSecond, '', 1),
  'Storm: CPU per removed pod': ({ storm }) => figure(storm.cpuMsPerPod, ' ms', 1),
  'Storm: writes of the state a minute, after the canaries': ({ storm }) => figure(storm.writesPerMinute),
  'A day later: size of the state': ({ later }) => figure(later.stateBytes / 1000, ' KB'),
  'A day later: Node update to DELETE, p50 / p95': ({ later }) => delays(later),
  'A day later: peak memory': ({ later }) => megabytes(later.peakMB),
  'Backfill: most patches in a second': ({ soak }) => figure(soak.backfill.mostPerSecond),
  'Admission p99 in start-up / relist / storm': ({ start, relist, storm }) =>
    figures(
      [start, relist, storm].map(({ admission }) => admission.p99),
      ' ms',
    ),
  'Reviews that failed meanwhile': ({ start, relist, storm }) =>
    figure(start.admission.failed + relist.admission.failed + storm.admission.failed),
  '`check`, with few / all pods stale / as JSON': ({ check }) =>
    seconds(check.seconds, check.table, check.json),
  '`check --preview`': ({ check }) => seconds(check.preview),
  '`history` after the storm, as a table / JSON': ({ history }) => seconds(...history),
  '`check`: updates of its progress on a terminal': ({ check }) =>
    Number.isNaN(check.progressLines) ? 'needs `script`' : check.progressLines,
};

export const printWatcher = (results) =>
  printTable(
    'The watcher',
    [
      ['', ...results.map(({ nodes }) => figure(nodes, ' nodes'))],
      ...Object.entries(ROWS).map(([what, show]) => [what, ...results.map(show)]),
    ],
    `The DaemonSet controller and the kubelets are simulated. In the soak, each node has a heartbeat every ${HEARTBEAT_MINUTES} min and loses a pod every ${CHURN_MINUTES}, and ${REBOOTS_PER_MINUTE} nodes reboot a minute. The admission rows send ${PROBES_PER_SECOND} reviews a second, whose CPU is counted in.`,
  );
