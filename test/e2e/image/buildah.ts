import { copyFileSync, realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** A buildah that writes to this folder and this machine's own mounts, and nowhere else. */
export async function confinedBuildah({ run }, folder) {
  const resolvConf = realpathSync('/etc/resolv.conf');
  copyFileSync(resolvConf, join(folder, 'resolv.conf'));
  // It keeps a cache and locks in these, wherever it is told to store images.
  for (const path of ['/run', '/var/lib']) await run('mount', '--no-mtab', '--types=tmpfs', 'tmpfs', path);
  // systemd-resolved keeps the file there.
  if (resolvConf.startsWith('/run/')) await run('install', '-D', join(folder, 'resolv.conf'), resolvConf);

  const config = join(folder, 'containers.conf');
  writeFileSync(config, `[network]\nnetwork_config_dir = "${folder}/networks"\n`);
  const env = [`TMPDIR=${folder}`, `CONTAINERS_CONF=${config}`];
  const storage = ['--storage-driver=vfs', `--root=${folder}/storage`, `--runroot=${folder}/run`];
  return (...args) => run('env', ...env, 'buildah', ...storage, ...args);
}
