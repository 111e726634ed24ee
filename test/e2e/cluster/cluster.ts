// A control plane and one node, each on a machine of its own. Only host-network pods can run.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from '../../support/processes.ts';
import { startControlPlane } from './control-plane.ts';
import { writeCredentials } from './credentials.ts';
import { lastLines } from './logs.ts';
import { startMachine } from './machine.ts';
import { createNode } from './node.ts';

/** `onEnd` is handed the teardown early, so that a start that fails is undone too. */
export async function startCluster({ sandboxImage, onEnd }) {
  const folder = scratchFolder();
  const [logs, disk] = [join(folder, 'logs'), join(folder, 'disk')];
  mkdirSync(logs);
  const credentials = writeCredentials(folder);

  const control = await startMachine({ isolate: ['net'], logs });
  const node = createNode({ control, disk, logs, kubeconfig: credentials.kubeconfigs.kubelet, sandboxImage });
  onEnd(() => node.cutPower().finally(control.powerOff));

  const controlPlane = await startControlPlane(control, { folder, credentials }).catch((error) => {
    throw new Error(`${error.message}\n${lastLines(logs)}`, { cause: error });
  });
  return {
    ...controlPlane,
    node,
    fetch: (url) => control.run('timeout', '2', 'busybox', 'wget', '-Y', 'off', '-qO-', url),
    lastLogLines: () => lastLines(logs) + lastLines(join(disk, 'var/log/pods')),
  };
}
