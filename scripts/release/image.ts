import { randomUUID } from 'node:crypto';
import { chmodSync, cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { BUILT } from './files.ts';
import { pinned, run, scratchFolder } from './tools.ts';

export const ARCHITECTURES = ['amd64', 'arm64'];

/**
 * Stands for the Dockerfile's first stage, so that both images hold the very file that is released beside them.
 * buildah 1.28 would also run that stage as each architecture, which takes an emulator.
 */
function buildStage(folder) {
  const stage = scratchFolder();
  const dist = join(stage, 'build/dist');
  for (const file of BUILT) cpSync(join(folder, file), join(dist, file));
  // The container is not root, and must read them whatever the umask here.
  for (const name of ['.', ...BUILT]) chmodSync(join(dist, name), name === '.' ? 0o755 : 0o644);
  return stage;
}

export function publishImage({ registry, version, baseImage, folder }) {
  // A new name, since buildah would add to the list that a failed run left.
  const list = `localhost/hostdrift-${randomUUID()}`;
  run('buildah', [
    'build',
    `--platform=${ARCHITECTURES.map((architecture) => `linux/${architecture}`)}`,
    `--manifest=${list}`,
    `--build-context=build=${buildStage(folder)}`,
    // A copy from an earlier release would lack the fixes since.
    '--pull-always',
    `--label=org.opencontainers.image.version=${version}`,
    ...(baseImage ? [`--build-arg=BASE_IMAGE=${baseImage}`] : []),
    '.',
  ]);

  const repository = `${registry}/hostdrift`;
  const digestFile = join(scratchFolder(), 'digest');
  const target = `docker://${repository}:${version}`;
  run('buildah', ['manifest', 'push', '--all', '--rm', `--digestfile=${digestFile}`, list, target]);
  return pinned(repository, readFileSync(digestFile, 'utf8').trim());
}
