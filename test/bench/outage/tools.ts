// The two tools that are compared. Each resolves, once it is watching, to its process.
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { STATE } from '../../support/hostdrift.ts';
import { start } from '../../support/processes.ts';
import { until } from '../../support/until.ts';
import { startHostdrift } from '../server.ts';

export const standInCommand = (kubeconfig) => [
  process.execPath,
  [
    '--import',
    import.meta.resolve('tsx'),
    fileURLToPath(new URL('stand-in.ts', import.meta.url)),
    kubeconfig,
  ],
];

export const TOOLS = {
  /** With nothing remembered, as an earlier round's removals would double its wait. */
  async hostdrift(plane) {
    await plane.api.remove(STATE);
    const server = await startHostdrift(plane);
    await until('hostdrift to take over', () => plane.api.get(STATE));
    return server.child;
  },

  async 'Stand-in'(plane) {
    const child = start(...standInCommand(plane.kubeconfig), { stdio: ['ignore', 'pipe', 'inherit'] });
    let lists = 0;
    createInterface({ input: child.stdout }).on('line', () => lists++);
    await until('the stand-in to list', () => lists >= 2);
    return child;
  },
};
