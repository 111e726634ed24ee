// A control plane and one node, each on a machine of its own. Only host-network pods can run.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from '../../support/processes.ts';
import { equipControl } from './control.ts';
import { lastLines } from './logs.ts';
import { startMachine } from './machine.ts';
import { createNode } from './node.ts';

/** `onEnd` is handed the teardown as it grows, so that a start that fails is undone too. */
export async function startCluster({ sandboxImage, onEnd }) {
  const folder = scratchFolder();
  const [logs, disk] = [join(folder, 'logs'), join(folder, 'disk')];
  mkdirSync(logs);

  const control = await startMachine({ isolate: ['net'], logs });
  onEnd(control.powerOff);
  const { plane, kubeletConfig, dns } = await equipControl(control, { folder, logs }).catch((error) => {
    throw new Error(`${error.message}\n${lastLines(logs)}`, { cause: error });
  });
  const node = createNode({ control, disk, logs, kubeconfig: kubeletConfig, sandboxImage });
  onEnd(() => node.cutPower().finally(control.powerOff));

  return {
    plane,
    api: plane.api,
    kubectl: (...args) => plane.kubectl(args),
    dns,
    control,
    node,
    fetch: (url) => control.run('timeout', '2', 'busybox', 'wget', '-Y', 'off', '-qO-', url),
    lastLogLines: () => lastLines(logs) + lastLines(join(disk, 'var/log/pods')),
  };
}
