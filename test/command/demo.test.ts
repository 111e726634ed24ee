import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createInterface } from 'node:readline';
import t from 'tap';
import { mustRun, scratchFolder, start } from '../support/processes.ts';
import { ROOT } from '../support/tools.ts';
import { until } from '../support/until.ts';

function demo() {
  const TMPDIR = scratchFolder();
  const child = start(process.execPath, ['--import', 'tsx', 'test/demo/demo.ts'], {
    cwd: ROOT,
    env: { TMPDIR },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const lines = [];
  createInterface({ input: child.stdout }).on('line', (line) => lines.push(line));
  const processes = async () =>
    (await mustRun('ps', ['-A', '-ww', '-o', 'args='])).split('\n').filter((line) => line.includes(TMPDIR));
  const tidy = async () =>
    (await processes()).length === 0 && !readdirSync(TMPDIR).some((name) => name.startsWith('hostdrift'));
  return { child, lines, processes, tidy };
}

t.jobs = 2;

t.test('the demo shows pods being labelled, held and recovered', async (t) => {
  const { child, lines, tidy } = demo();
  t.same(await once(child, 'close'), [0, null]);
  const count = (pattern) => lines.filter((line) => pattern.test(line)).length;
  const patterns = [
    /kubelets are simulated/,
    /10\.0\.0\.\d \(labelled\)/,
    /Evicted it/,
    /10\.0\.9\.\d \(labelled\)/,
    /hold +opted-out/,
    /log-shipper.* cannot start/,
    /log-shipper.* wait +no-replacement/,
    /evict +after \d+s/,
  ];
  t.same(patterns.map(count), [1, 10, 9, 9, 3, 1, 2, 9]);
  t.match(lines.at(-1), /cni-relay.*: 10.0.9.1, 10.0.9.2, 10.0.9.3$/);
  t.ok(await until('nothing to be left', tidy));
});

t.test('an interrupted demo leaves nothing behind', async (t) => {
  const { child, lines, processes, tidy } = demo();
  await until('the server to run', () => lines.some((line) => line.includes('Deploying')), { seconds: 120 });
  t.ok((await processes()).length >= 4, 'etcd, the API server, the controllers and hostdrift run');
  await child.stop('SIGINT');
  t.ok(await until('nothing to be left', tidy));
});
