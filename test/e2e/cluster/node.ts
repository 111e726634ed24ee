import { mustRun } from '../../support/processes.ts';
import { tool } from '../../support/tools.ts';
import { until } from '../../support/until.ts';
import { CONTROL_IP, NODE_NAME, PREFIX_LENGTH } from './addresses.ts';
import { createCgroups } from './cgroups.ts';
import { startMachine } from './machine.ts';
import { SNAPSHOTTER, writeNodeConfig } from './node-config.ts';
import { mountNode } from './node-mounts.ts';

export const NODE_NAMESPACES = ['net', 'uts', 'ipc', 'cgroup'];

/** A worker that is cabled to the control machine, and off until it is booted. */
export function createNode({ control, disk, logs, kubeconfig, sandboxImage }) {
  const config = writeNodeConfig(disk, sandboxImage);
  let cgroups, machine, kubelet;

  const ip = (on, command) => on.run('ip', ...command.split(' '));

  async function plugIn() {
    await ip(machine, 'link set lo up');
    // Made from the host, since only there does the node's pid mean anything.
    await mustRun(
      'ip',
      `link add cable netns ${control.pid} type veth peer eth0 netns ${machine.pid}`.split(' '),
    );
    await ip(control, `address add ${CONTROL_IP}/${PREFIX_LENGTH} dev cable`);
    await ip(control, 'link set cable up');
    await ip(machine, 'link set eth0 up');
  }

  async function setAddress(address) {
    await ip(machine, '-4 address flush dev eth0');
    await ip(machine, `address add ${address}/${PREFIX_LENGTH} dev eth0`);
    await ip(machine, `route add default via ${CONTROL_IP}`);
  }

  async function startKubelet() {
    const args = [`--config=${config.kubelet}`, `--kubeconfig=${kubeconfig}`];
    kubelet = await machine.daemon('kubelet', await tool('kubelet'), ...args);
  }

  async function boot(address) {
    cgroups = createCgroups();
    machine = await startMachine({ isolate: NODE_NAMESPACES, cgroups: cgroups.folders, logs });
    await mountNode(machine, disk);
    await machine.run('busybox', 'hostname', NODE_NAME);
    await plugIn();
    await setAddress(address);
    await machine.daemon('containerd', 'containerd', `--config=${config.containerd}`);
    await until('containerd', () => machine.run('ctr', 'version'));
    await startKubelet();
  }

  async function cutPower() {
    // The cable goes first, or the dying processes would close their connections properly.
    await ip(control, 'link delete cable').catch(() => {});
    await machine?.powerOff();
    await cgroups?.remove();
  }

  return {
    boot,
    cutPower,
    setAddress,
    restartKubelet: () => kubelet.stop().then(startKubelet),
    importImage: (archive) =>
      machine.run('ctr', '--namespace=k8s.io', 'images', 'import', `--snapshotter=${SNAPSHOTTER}`, archive),
  };
}
