// Finds the programs that the tests, the demo and the benchmarks run, and installs those that are missing.
import { execFile } from 'node:child_process';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import which from 'which';
import { downloadReleases, officialReleases } from './releases.ts';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const DEFAULT_KUBERNETES = '1.34.3';

const find = (name, folders) =>
  which.sync(name, { path: folders.filter(Boolean).join(delimiter) || delimiter, nothrow: true });

async function install(prefix, version, env, releases) {
  const conda = ['micromamba', 'mamba', 'conda'].map((name) => find(name, [env.PATH])).find(Boolean);
  console.error(
    `Installing Kubernetes ${version}, etcd and Helm from ${conda ? 'conda-forge' : 'their makers'}`,
  );
  if (!conda) return downloadReleases(releases(version), join(prefix, 'bin'));
  const kubernetes = ['server', 'client'].map((part) => `kubernetes-${part}=${version}`);
  const options = ['--yes', '--quiet', '--override-channels', '--channel', 'conda-forge', '--prefix', prefix];
  await promisify(execFile)(conda, ['create', ...options, ...kubernetes, 'etcd', 'kubernetes-helm']);
}

/** The path of a program: from TEST_BIN_DIR, else PATH, else the cache, which is filled on first use. */
export async function tool(
  name,
  { env = process.env, cache = join(ROOT, '.cache'), releases = officialReleases } = {},
) {
  const version = env.TEST_KUBERNETES_VERSION || DEFAULT_KUBERNETES;
  const prefix = join(cache, `kubernetes-${version}`);
  // What is on PATH may be any version.
  const folders = [env.TEST_BIN_DIR, !env.TEST_KUBERNETES_VERSION && env.PATH, join(prefix, 'bin')];
  if (!find(name, folders)) {
    await mkdir(cache, { recursive: true });
    // Renamed into place only when whole, so that an interrupted install is never taken for a good one.
    const staging = await mkdtemp(join(cache, 'staging-'));
    try {
      await install(join(staging, 'prefix'), version, env, releases);
      if (!find(name, folders)) await rename(join(staging, 'prefix'), prefix);
    } finally {
      await rm(staging, { recursive: true, force: true });
    }
  }
  return which(name, { path: folders.filter(Boolean).join(delimiter) });
}
