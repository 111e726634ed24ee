import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from '../../support/processes.ts';
import { ROOT } from '../../support/tools.ts';
import { startMachine } from '../cluster/machine.ts';
import { confinedBuildah } from './buildah.ts';
import { addNode, addNpm, addShell, STAND_IN_ENV } from './stand-ins.ts';

/** Serves as the pods' sandbox too. */
export const SHELL_IMAGE = 'localhost/shell:e2e';
export const BASE_IMAGE = 'localhost/node:e2e';
const BUILD_IMAGE = 'localhost/node-with-npm:e2e';

// Containers that are not root must be able to read the stand-ins.
process.umask(0o022);

/** Returns the path of the shell image's archive. */
export async function commitStandIns(buildah, folder) {
  const container = (await buildah('from', 'scratch')).trim();
  await buildah('config', '--cmd=sleep inf', ...STAND_IN_ENV.map((pair) => `--env=${pair}`), container);
  const additions = { [SHELL_IMAGE]: addShell, [BASE_IMAGE]: addNode, [BUILD_IMAGE]: addNpm };
  for (const [image, add] of Object.entries(additions)) {
    const root = mkdtempSync(join(folder, 'root-'));
    await add(root);
    await buildah('copy', container, root, '/');
    await buildah('commit', container, image);
  }
  const archive = join(folder, 'shell.tar');
  await buildah('push', SHELL_IMAGE, `docker-archive:${archive}:${SHELL_IMAGE}`);
  return archive;
}

export const buildOnStandIns = (buildah, context, tag, ...flags) =>
  buildah(
    'build',
    '--pull-never',
    `--build-arg=BUILD_IMAGE=${BUILD_IMAGE}`,
    `--build-arg=BASE_IMAGE=${BASE_IMAGE}`,
    `--tag=${tag}`,
    ...flags,
    context,
  );

/** Builds the shipped Dockerfile under this name. Returns the paths of its archive and the shell image's. */
export async function buildImages(name) {
  const [machine, folder] = [await startMachine(), scratchFolder()];
  try {
    const { buildah } = await confinedBuildah(machine, folder);
    const archives = {
      shell: await commitStandIns(buildah, folder),
      hostdrift: join(folder, 'hostdrift.tar'),
    };
    await buildOnStandIns(buildah, ROOT, 'localhost/built');
    await buildah('push', 'localhost/built', `docker-archive:${archives.hostdrift}:${name}`);
    return archives;
  } finally {
    await machine.powerOff();
  }
}
