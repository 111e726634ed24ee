import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import which from 'which';

const SOURCES = {
  buildah: 'Debian: buildah',
  helm: 'conda-forge: kubernetes-helm',
  syft: 'conda-forge: syft',
  cosign: 'conda-forge: cosign',
};

export function requireTools() {
  const missing = Object.entries(SOURCES).filter(([name]) => !which.sync(name, { nothrow: true }));
  if (missing.length === 0) return;
  const list = missing.map(([name, source]) => `${name} (${source})`).join(', ');
  throw new Error(`not on PATH: ${list}. See docs/release.md`);
}

/** Shows the command, and leaves it the terminal for its progress and prompts, unless `stdio` says otherwise. */
export function run(program, args, options = {}) {
  console.log(`+ ${program} ${args.join(' ')}`);
  const { status, error, stdout, stderr } = spawnSync(program, args, {
    stdio: 'inherit',
    encoding: 'utf8',
    ...options,
  });
  if (status === 0) return `${stdout ?? ''}${stderr ?? ''}`;
  throw new Error(`${program} ${args[0]} failed: ${error?.message ?? stderr?.trim() ?? 'see above'}`);
}

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'hostdrift-release-'));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A digest names one content for good, where a tag can be moved. */
export const pinned = (repository, digest) => ({ repository, digest, reference: `${repository}@${digest}` });
