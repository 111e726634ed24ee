import { mkdirSync, mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from '../../support/processes.ts';
import { ROOT } from '../../support/tools.ts';
import { startMachine } from '../cluster/machine.ts';
import { confinedBuildah } from './buildah.ts';
import { addNode, addNpm, addShell, NPM_CACHE, npmSetting, STAND_IN_ENV } from './stand-ins.ts';

/** Serves as the pods' sandbox too. */
export const SHELL_IMAGE = 'localhost/shell:e2e';
const BASE_IMAGE = 'localhost/node:e2e';
const BUILD_IMAGE = 'localhost/node-with-npm:e2e';

async function buildIn(machine, folder, name) {
  const buildah = await confinedBuildah(machine, folder);
  const container = (await buildah('from', 'scratch')).trim();
  await buildah('config', '--cmd=sleep inf', ...STAND_IN_ENV.map((pair) => `--env=${pair}`), container);
  const additions = { [SHELL_IMAGE]: addShell, [BASE_IMAGE]: addNode, [BUILD_IMAGE]: addNpm };
  for (const [image, add] of Object.entries(additions)) {
    const root = mkdtempSync(join(folder, 'root-'));
    await add(root);
    await buildah('copy', container, root, '/');
    await buildah('commit', container, image);
  }

  // Packages only, so that npm's logs stay in the build.
  const packages = join(await npmSetting('cache'), '_cacache');
  mkdirSync(packages, { recursive: true });
  await buildah(
    'build',
    '--isolation=chroot',
    '--pull-never',
    `--volume=${packages}:${NPM_CACHE}/_cacache`,
    `--build-arg=BUILD_IMAGE=${BUILD_IMAGE}`,
    `--build-arg=BASE_IMAGE=${BASE_IMAGE}`,
    '--tag=localhost/built',
    ROOT,
  );

  const archives = { shell: join(folder, 'shell.tar'), hostdrift: join(folder, 'hostdrift.tar') };
  await buildah('push', SHELL_IMAGE, `docker-archive:${archives.shell}:${SHELL_IMAGE}`);
  await buildah('push', 'localhost/built', `docker-archive:${archives.hostdrift}:${name}`);
  return archives;
}

/** Builds the shipped Dockerfile under this name. Returns the paths of its archive and the shell image's. */
export async function buildImages(name) {
  const machine = await startMachine();
  // Containers that are not root must be able to read the stand-ins.
  const umask = process.umask(0o022);
  try {
    return await buildIn(machine, scratchFolder(), name);
  } finally {
    process.umask(umask);
    await machine.powerOff();
  }
}
