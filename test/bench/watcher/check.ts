import which from 'which';
import { COMMAND, hostdrift } from '../../support/hostdrift.ts';
import { run } from '../../support/processes.ts';

const REPORTED = {
  table: (stdout) => stdout.match(/ stale$/gm)?.length ?? 0,
  json: (stdout) => JSON.parse(stdout).pods.length,
};

async function timed(action) {
  const started = performance.now();
  return { ...(await action()), seconds: (performance.now() - started) / 1000 };
}

/** Fails unless it reports just as many pods as are stale. */
export async function timeCheck(plane, output, stalePods) {
  const { stdout, stderr, code, seconds } = await timed(() =>
    hostdrift(['check', '--kubeconfig', plane.kubeconfig, '-o', output]),
  );
  if (code !== Math.sign(stalePods) || REPORTED[output](stdout) !== stalePods)
    throw new Error(`check did not report the ${stalePods} stale pods: ${stderr || stdout.slice(0, 200)}`);
  return seconds;
}

/** How often the progress line is drawn, on the terminal that util-linux's `script` provides. */
export async function countProgressLines(plane) {
  if (!which.sync('script', { nothrow: true })) return NaN;
  const env = { NODE: process.execPath, COMMAND, KUBECONFIG: plane.kubeconfig, SHELL: '/bin/sh' };
  const { stdout } = await run('script', ['-qc', '"$NODE" "$COMMAND" check', '/dev/null'], { env });
  return stdout.match(/Read \d+ nodes/g)?.length ?? 0;
}
