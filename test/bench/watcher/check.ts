import which from 'which';
import { COMMAND, hostdrift } from '../../support/hostdrift.ts';
import { run } from '../../support/processes.ts';

/** Fails unless the output shows so many lines that match. */
export async function timeCommand(plane, args, pattern, count) {
  const started = performance.now();
  const { stdout, stderr } = await hostdrift([...args, '--kubeconfig', plane.kubeconfig]);
  const found = stdout.match(pattern)?.length ?? 0;
  if (count === undefined ? found === 0 : found !== count)
    throw new Error(`${args.join(' ')} reported ${found} of ${count}: ${stderr || stdout.slice(0, 200)}`);
  return (performance.now() - started) / 1000;
}

const ROW = { table: / (stale|no-replacement)$/gm, json: /"reason":/g };
export const timeCheck = (plane, output, stalePods) =>
  timeCommand(plane, ['check', '-o', output], ROW[output], stalePods);

/** How often the progress line is drawn, on the terminal that util-linux's `script` provides. */
export async function countProgressLines(plane) {
  if (!which.sync('script', { nothrow: true })) return NaN;
  const env = { NODE: process.execPath, COMMAND, KUBECONFIG: plane.kubeconfig, SHELL: '/bin/sh' };
  const { stdout } = await run('script', ['-qc', '"$NODE" "$COMMAND" check', '/dev/null'], { env });
  return stdout.match(/Read \d+ nodes/g)?.length ?? 0;
}
