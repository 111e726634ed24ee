// The release to upgrade from. It is an archive, since a clone need not have its history. It was made by:
//   git archive --output=0.1.0.tar.gz 78553f7 Dockerfile .dockerignore LICENSE package.json \
//     package-lock.json tsconfig.json scripts/build.js src deploy/chart
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { mustRun, scratchFolder } from '../../support/processes.ts';
import { buildOnStandIns } from '../image/build.ts';

export const PREVIOUS = '0.1.0';
const ARCHIVE = fileURLToPath(new URL(`${PREVIOUS}.tar.gz`, import.meta.url));

/** Does the work of its Dockerfile's first stage on the host, where npm's registry is in reach. */
export async function buildPrevious() {
  const stage = scratchFolder();
  const cwd = join(stage, 'build');
  mkdirSync(cwd);
  await mustRun('tar', ['-xzf', ARCHIVE], { cwd });
  await mustRun('npm', ['ci', '--include=dev', '--ignore-scripts', '--prefer-offline', '--no-audit'], {
    cwd,
  });
  await mustRun('npm', ['run', 'build'], { cwd });

  async function pushImage(buildah, name) {
    await buildOnStandIns(buildah, cwd, name, `--build-context=build=${stage}`);
    await buildah('push', name);
  }
  return { chart: join(cwd, 'deploy/chart'), pushImage };
}
