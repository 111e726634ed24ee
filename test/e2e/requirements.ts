import { realpathSync } from 'node:fs';
import { tmpdir } from 'node:os';
import which from 'which';
import { run, scratchFolder } from '../support/processes.ts';
import { ROOT } from '../support/tools.ts';
import { createCgroups, hierarchies } from './cluster/cgroups.ts';
import { startMachine } from './cluster/machine.ts';
import { HIDDEN_FROM_NODE, mountNode } from './cluster/node-mounts.ts';
import { NODE_NAMESPACES } from './cluster/node.ts';

const DEBIAN_PACKAGES = {
  containerd: 'containerd',
  ctr: 'containerd',
  runc: 'runc',
  buildah: 'buildah',
  busybox: 'busybox-static',
  ip: 'iproute2',
  unshare: 'util-linux',
  nsenter: 'util-linux',
  mount: 'mount',
};

/** Root in a container may lack any of these rights, and only trying tells. */
async function rehearseNode() {
  const cgroups = createCgroups();
  let machine;
  try {
    machine = await startMachine({ isolate: NODE_NAMESPACES, cgroups: cgroups.folders });
    await mountNode(machine, scratchFolder());
    await machine.run('ip', 'link', 'add', 'type', 'veth');
  } finally {
    await machine?.powerOff();
    await cgroups.remove();
  }
}

/** Why the test cannot run on this machine, in one line, or nothing if it can. */
export async function obstacle() {
  if (process.platform !== 'linux') return 'this is not Linux';
  if (process.geteuid() !== 0) return 'not root';
  if (!hierarchies().some(({ controllers }) => controllers.includes('memory'))) return 'no cgroup v1';

  for (const [program, debianPackage] of Object.entries(DEBIAN_PACKAGES)) {
    if (!(await which(program, { nothrow: true }))) return `${program} is missing (Debian: ${debianPackage})`;
  }
  const { code: lddExit } = await run('ldd', [await which('busybox')]);
  if (lddExit === 0) return 'busybox is not statically linked (Debian: busybox-static)';

  for (const path of [ROOT, tmpdir()].map((folder) => realpathSync(folder))) {
    const hidden = HIDDEN_FROM_NODE.find((folder) => `${path}/`.startsWith(`${folder}/`));
    if (hidden) return `${path} is below ${hidden}, which the node cannot see`;
  }
  return rehearseNode().catch((error) => `namespaces, mounts or cgroups are refused: ${error.message}`);
}
