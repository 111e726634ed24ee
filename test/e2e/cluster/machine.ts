// A machine is a set of namespaces. Its processes, mounts and links all end with its init.
import { once } from 'node:events';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { run as runOnHost, start } from '../../support/processes.ts';

// Init ends with its input, so also when this process is killed. Until then, bash reaps orphans.
const INIT = 'echo up; read';
const JOIN_CGROUPS =
  'while [[ $1 != -- ]]; do echo $$ >"$1/cgroup.procs" || exit; shift; done; shift; exec "$@"';
const PRINT_PID_THEN_LOG = 'echo $$; exec "${@:2}" &>>"$1"';

const NAMESPACE_FILES = { mount: 'mnt', pid: 'pid_for_children' };

async function firstOutput(child) {
  const [output] = await Promise.race([once(child.stdout, 'data'), once(child.stdout, 'end')]);
  if (!output) throw new Error((await text(child.stderr)).trim());
  return String(output).trim();
}

/** Every machine has its own processes and mounts. `isolate` names its further namespaces. */
export async function startMachine({ isolate = [], cgroups = [], logs = '' } = {}) {
  const namespaces = ['pid', 'mount', ...isolate];
  const inCgroups = (command) => ['--norc', '-c', JOIN_CGROUPS, 'bash', ...cgroups, '--', ...command];
  const unshare = ['unshare', '--kill-child', '--mount-proc', ...namespaces.map((kind) => `--${kind}`)];
  const holder = start('bash', inCgroups([...unshare, 'bash', '--norc', '-c', INIT]), { detached: true });
  holder.stdin.on('error', () => {});
  await firstOutput(holder);

  function inside(command) {
    // Its pid may be another process's by now.
    if (holder.exitCode !== null || holder.signalCode) throw new Error('the machine is off');
    const doors = namespaces.map(
      (kind) => `--${kind}=/proc/${holder.pid}/ns/${NAMESPACE_FILES[kind] ?? kind}`,
    );
    return inCgroups(['nsenter', ...doors, ...command]);
  }

  async function run(...command) {
    const { code, stdout, stderr } = await runOnHost('bash', inside(command), { detached: true });
    if (code !== 0) throw new Error(`${command.join(' ')}: ${stderr || stdout}`.trim());
    return stdout;
  }

  async function daemon(name, ...command) {
    const logged = ['bash', '--norc', '-c', PRINT_PID_THEN_LOG, 'bash', join(logs, name), ...command];
    const child = start('bash', inside(logged), { detached: true });
    const pid = await firstOutput(child);
    const signal = (signalName) => run('busybox', 'kill', `-${signalName}`, pid);
    return { signal, stop: () => signal('TERM').then(() => child.exited) };
  }

  async function powerOff() {
    holder.stdin.end();
    await holder.exited;
  }

  /** What to start on the host, for a program to run in here. */
  const command = (program, args) => ['bash', inside([program, ...args])];

  return { pid: holder.pid, command, run, daemon, powerOff };
}
