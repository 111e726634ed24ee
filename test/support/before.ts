// Installs the programs once, ahead of the test files that run side by side.
import { tool } from './tools.ts';

for (const name of ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubectl', 'helm'])
  await tool(name);
