// Root file systems made of this machine's programs, in place of images from a registry.
import { cpSync, existsSync, mkdirSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import which from 'which';
import { mustRun } from '../../support/processes.ts';

export const STAND_IN_ENV = ['PATH=/usr/local/bin:/bin', 'LD_LIBRARY_PATH=/usr/local/lib'];
export const NPM_CACHE = '/npm-cache';
const NPM_HOME = '/usr/local/lib/node_modules/npm';

const copy = (source, root, path) => cpSync(realpathSync(source), join(root, path), { recursive: true });

export async function addShell(root) {
  copy(await which('busybox'), root, '/bin/busybox');
  const applets = (await mustRun('busybox', ['--list'])).trim().split('\n');
  for (const applet of applets) if (applet !== 'busybox') symlinkSync('busybox', join(root, 'bin', applet));
  for (const folder of ['etc', 'tmp', 'usr/bin']) mkdirSync(join(root, folder), { recursive: true });
  symlinkSync('/bin/busybox', join(root, 'usr/bin/env'));
}

export async function addNode(root) {
  copy(process.execPath, root, '/usr/local/bin/node');
  const linked = await mustRun('ldd', [process.execPath]);
  for (const [, name, path] of linked.matchAll(/^\s*(?:(\S+) => )?(\/\S+)/gm)) {
    // Only the loader is listed without a name, and it is found by its path alone.
    copy(path, root, name ? `/usr/local/lib/${basename(name)}` : path);
  }
}

export async function npmSetting(name) {
  const value = (await mustRun('npm', ['config', 'get', name, '--logs-dir=/dev/null'])).trim();
  return value === 'null' ? '' : value;
}

/** With this machine's way to its registry. */
export async function addNpm(root) {
  copy(dirname(dirname(realpathSync(await which('npm')))), root, NPM_HOME);
  mkdirSync(join(root, 'usr/local/bin'), { recursive: true });
  symlinkSync(`${NPM_HOME}/bin/npm-cli.js`, join(root, 'usr/local/bin/npm'));

  const settings = { cache: NPM_CACHE, 'prefer-offline': true, 'update-notifier': false };
  for (const name of ['registry', 'proxy', 'https-proxy', 'noproxy']) settings[name] = await npmSetting(name);
  const authorities = (await npmSetting('cafile')) || process.env.NODE_EXTRA_CA_CERTS;
  if (authorities && existsSync(authorities)) copy(authorities, root, (settings.cafile = '/etc/npm-ca.pem'));

  const lines = Object.entries(settings).flatMap(([name, value]) =>
    value === '' ? [] : `${name}=${value}\n`,
  );
  mkdirSync(join(root, 'usr/local/etc'));
  writeFileSync(join(root, 'usr/local/etc/npmrc'), lines.join(''));
}
