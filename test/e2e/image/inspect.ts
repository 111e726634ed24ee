import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { mustRun, scratchFolder } from '../../support/processes.ts';

/** The user that an image runs as, and the files that it adds to its base, which is a single layer. */
export async function inspectImage(archive) {
  const folder = scratchFolder();
  await mustRun('tar', ['-xf', archive, '-C', folder]);
  const read = (name) => JSON.parse(readFileSync(join(folder, name), 'utf8'));
  const [{ Config, Layers }] = read('manifest.json');
  const listings = await Promise.all(
    Layers.slice(1).map((layer) => mustRun('tar', ['-tf', join(folder, layer)])),
  );
  const addedFiles = listings
    .flatMap((listing) => listing.trim().split('\n'))
    .filter((path) => !path.endsWith('/'));
  return { user: read(Config).config.User, addedFiles: addedFiles.sort() };
}
