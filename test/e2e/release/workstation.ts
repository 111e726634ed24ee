// Whoever releases and installs works on the control machine. That has no route out, so nothing can leave.
import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { mustRun, run, scratchFolder } from '../../support/processes.ts';
import { ROOT, tool } from '../../support/tools.ts';
import { BASE_IMAGE, commitStandIns } from '../image/build.ts';
import { confinedBuildah } from '../image/buildah.ts';
import { REGISTRY_HOST, startRegistry } from './registry.ts';

export const MIRRORED_BASE = `${REGISTRY_HOST}/library/node:stand-in`;
export const [OWN_ARCH, OTHER_ARCH] = process.arch === 'x64' ? ['amd64', 'arm64'] : ['arm64', 'amd64'];

/** The other architecture's image holds only a marker, so a build that ran anything in it would fail. */
async function pushBaseImage(buildah, folder) {
  const other = (await buildah('from', 'scratch')).trim();
  writeFileSync(join(folder, OTHER_ARCH), '');
  await buildah('copy', other, join(folder, OTHER_ARCH), '/');
  await buildah('config', `--arch=${OTHER_ARCH}`, other);
  await buildah('commit', '--manifest=localhost/base', other);
  await buildah('manifest', 'add', 'localhost/base', BASE_IMAGE);
  await buildah('manifest', 'push', '--all', 'localhost/base', `docker://${MIRRORED_BASE}`);
}

export async function equipWorkstation({ control, plane }) {
  const folder = scratchFolder();
  // For every program from here on, the node's containerd included.
  Object.assign(process.env, { SSL_CERT_FILE: await startRegistry(control, folder), NO_PROXY: '*' });

  const { env, buildah } = await confinedBuildah(control, folder);
  const shellArchive = await commitStandIns(buildah, folder);
  await pushBaseImage(buildah, folder);

  const settings = [
    ...env,
    `PATH=${dirname(await tool('helm'))}:${process.env.PATH}`,
    `KUBECONFIG=${plane.kubeconfig}`,
    'COSIGN_PASSWORD=test',
    ...[
      'XDG_CACHE_HOME',
      'XDG_CONFIG_HOME',
      'XDG_DATA_HOME',
      'DOCKER_CONFIG',
      'KUBECACHEDIR',
      'TUF_ROOT',
    ].map((name) => `${name}=${join(folder, name)}`),
  ];
  /** A line as someone would type it. */
  const command = (line, cwd = ROOT) =>
    control.command('env', [`--chdir=${cwd}`, ...settings, 'bash', '--norc', '-ec', line]);
  return {
    folder,
    buildah,
    shellArchive,
    sh: (line, cwd) => mustRun(...command(line, cwd)),
    trySh: (line, cwd) => run(...command(line, cwd)),
  };
}
