// Builds, publishes and signs a release. docs/release.md lists what comes of it.
import { Command } from 'commander';
import { mkdirSync } from 'node:fs';
import { resolve } from 'node:path';
import manifest from '../package.json' with { type: 'json' };
import { publishChart, writeInstall } from './release/chart.ts';
import { writeChecksums, writeCommand } from './release/files.ts';
import { publishImage } from './release/image.ts';
import { parseRegistry } from './release/registry.ts';
import { writeSBOMs } from './release/sbom.ts';
import { signer } from './release/sign.ts';
import { requireTools } from './release/tools.ts';

function release(typed, { out, key, baseImage }) {
  const { version } = manifest;
  const registry = parseRegistry(typed);
  const { GITHUB_REF_TYPE: refType, GITHUB_REF_NAME: tag } = process.env;
  if (refType === 'tag' && tag !== `v${version}`) {
    throw new Error(`the tag is ${tag}, but package.json has ${version}: tag it v${version}`);
  }
  requireTools();
  const folder = resolve(out);
  mkdirSync(folder, { recursive: true });
  // First, so that a wrong password leaves nothing unsigned in the registry.
  const sign = signer(key, folder);

  const commandFiles = writeCommand({ version, folder });
  const image = publishImage({ registry, version, baseImage, folder });
  const sboms = writeSBOMs({ image, version, folder });
  const install = writeInstall({ image, version, folder });
  sign.artifact(image);
  // Last into the registry, as it is what people install.
  const chart = publishChart({ registry, image, version, folder });
  sign.artifact(chart);
  sign.file(writeChecksums(folder, [...commandFiles, ...sboms, install, chart.file]));

  console.log(`
Released hostdrift ${version}. Its files are in ${folder}, and its image is
  ${image.reference}
Install it with
  helm install hostdrift oci://${chart.repository} --namespace hostdrift --create-namespace`);
}

await new Command('npm run release --')
  .argument('<REGISTRY>', 'where to publish, such as ghcr.io/you')
  .option('--key <key>', 'a cosign key file or KMS URI (default: none in GitHub Actions, else cosign.key)')
  .option('--base-image <image>', "replaces the Dockerfile's Node.js image, for instance by a mirror's")
  .option('--out <folder>', 'where the files go', 'release')
  .showHelpAfterError()
  .action(release)
  .parseAsync()
  .catch((error) => {
    console.error(`error: ${error.message}`);
    process.exitCode = 1;
  });
