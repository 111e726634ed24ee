// Bundles the command into one file: loading the libraries module by module costs 50 MB more memory.
import { build } from 'esbuild';
import { readdir, readFile, writeFile } from 'node:fs/promises';

const { metafile } = await build({
  entryPoints: ['src/cli.ts'],
  outfile: 'dist/hostdrift.cjs',
  bundle: true,
  platform: 'node',
  target: 'node20',
  minifyWhitespace: true,
  lineLimit: 200,
  // They are in THIRD-PARTY-LICENSES.txt.
  legalComments: 'none',
  metafile: true,
});

const bundled = Object.keys(metafile.outputs['dist/hostdrift.cjs'].inputs);
const packages = new Set(bundled.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));
let notices = '';
for (const folder of [...packages].sort()) {
  const { name, version, license } = JSON.parse(await readFile(`${folder}/package.json`, 'utf8'));
  notices += `==== ${name} ${version} (${license})\n\n`;
  for (const file of await readdir(folder)) {
    if (/^(licen[cs]e|notice)/i.test(file)) notices += `${await readFile(`${folder}/${file}`, 'utf8')}\n`;
  }
}
await writeFile('dist/THIRD-PARTY-LICENSES.txt', notices);
