// The node's cgroups lie below this process's own, so that this process's limits hold for the node too.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join, relative } from 'node:path';

// Unlike mounts and links, cgroups outlive a namespace. They are busy until their last process is gone.
const SWEEP_WHEN_INPUT_ENDS = `
  read
  for folder; do
    while [[ -d $folder ]] && ! find "$folder" -depth -type d -delete; do
      ((SECONDS - \${since:=$SECONDS} < 60)) || exit 1
      sleep 0.1
    done
  done`;

const linesOf = (path) => readFileSync(path, 'utf8').trim().split('\n');

/** Each mounted hierarchy, with the folder of this process's cgroup. Version 2 lists no controllers. */
export function hierarchies() {
  const mounts = linesOf('/proc/self/mountinfo').map((line) => {
    const [[, , , root, point], [type, , options]] = line.split(' - ').map((half) => half.split(' '));
    return { root, point, type, options: options.split(',') };
  });
  return linesOf('/proc/self/cgroup').flatMap((line) => {
    const [, controllers, path] = /^\d+:([^:]*):(.*)$/.exec(line);
    const mount = mounts.find(({ type, options }) =>
      controllers ? type === 'cgroup' && options.includes(controllers.split(',')[0]) : type === 'cgroup2',
    );
    if (!mount) return [];
    return { name: basename(mount.point), controllers, own: join(mount.point, relative(mount.root, path)) };
  });
}

export function createCgroups() {
  const name = `hostdrift-${randomUUID()}`;
  const parents = hierarchies();
  const folders = parents.map(({ own }) => join(own, name));
  // Not through start(), whose reaper would kill it just when it is needed.
  const sweeper = spawn('bash', ['--norc', '-c', SWEEP_WHEN_INPUT_ENDS, 'bash', ...folders], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  const swept = once(sweeper, 'exit');

  async function remove() {
    sweeper.stdin.end();
    const [code] = await swept;
    if (code !== 0) throw new Error(`the cgroups named ${name} are still in use`);
  }

  try {
    for (const { own, controllers } of parents) {
      mkdirSync(join(own, name));
      // No process can join a cpuset that has not been given CPUs and memory.
      for (const file of controllers.includes('cpuset') ? ['cpuset.cpus', 'cpuset.mems'] : []) {
        writeFileSync(join(own, name, file), readFileSync(join(own, file)));
      }
    }
  } catch (error) {
    sweeper.stdin.end();
    throw error;
  }
  return { folders, remove };
}
