// Repairs `npm install --global <git URL>`. npm prepares the clone with an inner install that inherits --global,
// so it gets no dependencies to build with, and the package's folder becomes a link to the temporary clone.
import { execSync } from 'node:child_process';
import { lstatSync, mkdirSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';

const {
  _PACOTE_NO_PREPARE_: inGitClone,
  npm_config_global: global,
  npm_config_global_prefix: prefix,
} = process.env;

if (inGitClone && global === 'true') {
  execSync('npm ci --global=false --prefix=. --include=dev --ignore-scripts', { stdio: 'inherit' });
  const folder = join(prefix, process.platform === 'win32' ? '' : 'lib', 'node_modules/hostdrift');
  if (lstatSync(folder, { throwIfNoEntry: false })?.isSymbolicLink()) {
    unlinkSync(folder);
    mkdirSync(folder);
  }
}
