// The chart and install.yaml, with the released image in them. They are edited as text, to keep their comments.
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pinned, run, scratchFolder } from './tools.ts';

function replaceOnce(text, old, replacement) {
  const parts = text.split(old);
  if (parts.length !== 2)
    throw new Error(`expected ${old} once in deploy, but found it ${parts.length - 1} times`);
  return parts.join(replacement);
}

export function writeInstall({ image, version, folder }) {
  const file = 'install.yaml';
  const shipped = readFileSync(join('deploy', file), 'utf8');
  writeFileSync(join(folder, file), replaceOnce(shipped, `"hostdrift:${version}"`, `"${image.reference}"`));
  return file;
}

export function publishChart({ registry, image, version, folder }) {
  const copy = scratchFolder();
  cpSync('deploy/chart', copy, { recursive: true });
  let values = readFileSync(join(copy, 'values.yaml'), 'utf8');
  values = replaceOnce(values, 'repository: hostdrift', `repository: ${image.repository}`);
  values = replaceOnce(values, 'digest: ""', `digest: ${image.digest}`);
  writeFileSync(join(copy, 'values.yaml'), values);
  run('helm', ['package', copy, `--destination=${copy}`]);
  // Helm's name for it is that of npm's tarball.
  const file = `hostdrift-chart-${version}.tgz`;
  cpSync(join(copy, `hostdrift-${version}.tgz`), join(folder, file));

  const said = run('helm', ['push', join(folder, file), `oci://${registry}/charts`], { stdio: 'pipe' });
  const [, digest] = /^Digest: (\S+)/m.exec(said) ?? [];
  if (!digest) throw new Error(`helm push named no digest: ${said}`);
  return { file, ...pinned(`${registry}/charts/hostdrift`, digest) };
}
