// The node shares the host's kernel and programs. These mounts keep it from changing anything else of the host's.
import { randomUUID } from 'node:crypto';
import { mkdirSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { CONTROL_IP } from './addresses.ts';
import { hierarchies } from './cgroups.ts';

const KEPT_OVER_REBOOTS = ['/var/lib', '/var/log'];
export const HIDDEN_FROM_NODE = ['/run', ...KEPT_OVER_REBOOTS];

/** The kubelet writes each of these unless it reads this value, and they apply to the whole kernel. */
const KUBELET_SYSCTLS = {
  'vm/overcommit_memory': 1,
  'vm/panic_on_oom': 0,
  'kernel/panic': 10,
  'kernel/panic_on_oops': 1,
  'kernel/keys/root_maxkeys': 1_000_000,
  'kernel/keys/root_maxbytes': 25_000_000,
};

async function mountOwnCgroups({ run }) {
  await run('umount', '--recursive', '/sys');
  await run('mount', '--types=sysfs', '--read-only', 'sysfs', '/sys');
  await run('mount', '--types=tmpfs', 'tmpfs', '/sys/fs/cgroup');
  for (const { name, controllers } of hierarchies()) {
    const options = controllers.startsWith('name=') ? `none,${controllers}` : controllers;
    const kind = controllers ? ['--types=cgroup', `--options=${options}`] : ['--types=cgroup2'];
    await run('mkdir', `/sys/fs/cgroup/${name}`);
    await run('mount', ...kind, 'cgroup', `/sys/fs/cgroup/${name}`);
  }
}

export async function mountNode(machine, disk) {
  const { run } = machine;
  async function cover(path, content) {
    const standIn = join(disk, path.replaceAll('/', '_'));
    writeFileSync(standIn, `${content}\n`);
    await run('mount', '--bind', standIn, path);
  }

  await run('mount', '--no-mtab', '--types=tmpfs', 'tmpfs', '/run');
  for (const path of KEPT_OVER_REBOOTS) {
    mkdirSync(join(disk, path), { recursive: true });
    await run('mount', '--bind', join(disk, path), path);
  }
  await mountOwnCgroups(machine);

  await run('mount', '--bind', '--read-only', '/proc/sys', '/proc/sys');
  const sysctls = { ...KUBELET_SYSCTLS, 'kernel/random/boot_id': randomUUID() };
  for (const [name, value] of Object.entries(sysctls)) await cover(`/proc/sys/${name}`, value);

  // Under systemd-resolved it is a link into /run, which is empty now.
  const resolvConf = realpathSync('/etc/resolv.conf');
  if (resolvConf.startsWith('/run/')) {
    await run('mkdir', '-p', dirname(resolvConf));
    await run('touch', resolvConf);
  }
  // The longest wait that a resolver allows, so that a stalled lookup lasts until the test ends it.
  await cover(resolvConf, `nameserver ${CONTROL_IP}\noptions timeout:30 attempts:5`);

  // For the kubelet's volumes. Nothing reaches the host, as unshare made every mount private first.
  await run('mount', '--make-rshared', '/');
}
