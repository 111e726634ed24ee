// syft finds what the base image holds. It cannot see into the bundle, so the build's own list is added.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { LICENSES } from './files.ts';
import { ARCHITECTURES } from './image.ts';
import { run } from './tools.ts';

/** CycloneDX components. A library may be bundled from several folders. */
function bundledLibraries(notices) {
  const components = new Map();
  for (const [, name, version, license] of notices.matchAll(/^==== (\S+) (\S+) \((.*)\)$/gm)) {
    const purl = `pkg:npm/${name.replace('@', '%40')}@${version}`;
    const licenses = [{ expression: license }];
    components.set(purl, { 'bom-ref': purl, type: 'library', name, version, purl, licenses });
  }
  if (components.size === 0) throw new Error(`${LICENSES} names no library`);
  return [...components.values()];
}

export function writeSBOMs({ image, version, folder }) {
  const libraries = bundledLibraries(readFileSync(join(folder, LICENSES), 'utf8'));
  return ARCHITECTURES.map((architecture) => {
    const file = `sbom-${architecture}.cdx.json`;
    const path = join(folder, file);
    const args = [
      'scan',
      `registry:${image.reference}`,
      `--platform=linux/${architecture}`,
      `--source-name=${image.repository}`,
      `--source-version=${version}`,
      `--output=cyclonedx-json=${path}`,
    ];
    run('syft', args, { env: { ...process.env, SYFT_CHECK_FOR_APP_UPDATE: 'false' } });
    const sbom = JSON.parse(readFileSync(path, 'utf8'));
    sbom.components = [...(sbom.components ?? []), ...libraries];
    writeFileSync(path, JSON.stringify(sbom));
    return file;
  });
}
