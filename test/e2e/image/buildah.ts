import { copyFileSync, mkdirSync, realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { NPM_CACHE, npmSetting } from './stand-ins.ts';

/** A buildah that writes to this folder and this machine's own mounts, and nowhere else. `env` makes any so. */
export async function confinedBuildah({ run }, folder) {
  const resolvConf = realpathSync('/etc/resolv.conf');
  copyFileSync(resolvConf, join(folder, 'resolv.conf'));
  // It keeps a cache and locks in these, wherever it is told to store images.
  for (const path of ['/run', '/var/lib']) await run('mount', '--no-mtab', '--types=tmpfs', 'tmpfs', path);
  // systemd-resolved keeps the file there.
  if (resolvConf.startsWith('/run/')) await run('install', '-D', join(folder, 'resolv.conf'), resolvConf);

  // Packages only, so that npm's logs stay in the build.
  const packages = join(await npmSetting('cache'), '_cacache');
  mkdirSync(packages, { recursive: true });
  const write = (name, ...lines) => {
    writeFileSync(join(folder, name), lines.join('\n'));
    return join(folder, name);
  };
  const config = write(
    'containers.conf',
    `containers.volumes = ["${packages}:${NPM_CACHE}/_cacache"]`,
    `network.network_config_dir = "${folder}/networks"`,
  );
  const storage = write(
    'storage.conf',
    `storage = { driver = "vfs", graphroot = "${folder}/storage", runroot = "${folder}/run" }`,
  );
  const env = [
    `TMPDIR=${folder}`,
    `CONTAINERS_CONF=${config}`,
    `CONTAINERS_STORAGE_CONF=${storage}`,
    'BUILDAH_ISOLATION=chroot',
  ];
  return { env, buildah: (...args) => run('env', ...env, 'buildah', ...args) };
}
