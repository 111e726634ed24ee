import { createHash } from 'node:crypto';
import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { run } from './tools.ts';

export const LICENSES = 'THIRD-PARTY-LICENSES.txt';
export const BUILT = ['hostdrift.cjs', LICENSES];

/** The npm tarball, and the one-file command with the licences of what it holds. Packing builds them. */
export function writeCommand({ version, folder }) {
  run('npm', ['pack', '--loglevel=error', '--ignore-scripts=false', `--pack-destination=${folder}`]);
  for (const file of BUILT) copyFileSync(join('dist', file), join(folder, file));
  return [`hostdrift-${version}.tgz`, ...BUILT];
}

/** In the format of `sha256sum`. Returns the path. */
export function writeChecksums(folder, files) {
  const sum = (file) =>
    createHash('sha256')
      .update(readFileSync(join(folder, file)))
      .digest('hex');
  const path = join(folder, 'SHA256SUMS');
  writeFileSync(path, files.map((file) => `${sum(file)}  ${file}\n`).join(''));
  return path;
}
