// Bundles the command into one file: loading the libraries module by module costs 50 MB more memory.
import { build } from 'esbuild';
import { readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

/** The Kubernetes client does not say that its 800 generated models can be dropped where unused. */
const dropUnusedModels = {
  name: 'drop-unused-models',
  setup: ({ onResolve }) =>
    onResolve({ filter: /^\..*\.js$/ }, ({ path, resolveDir }) => {
      const file = join(resolveDir, path);
      return file.includes(join('client-node', 'dist', 'gen')) ? { path: file, sideEffects: false } : null;
    }),
};

const { metafile } = await build({
  entryPoints: ['src/cli.ts'],
  outfile: 'dist/hostdrift.cjs',
  bundle: true,
  platform: 'node',
  target: 'node20',
  // V8 keeps the source in memory, at two bytes a character unless all of it is ASCII.
  minifyWhitespace: true,
  lineLimit: 200,
  legalComments: 'none',
  // node-fetch, inside the Kubernetes client, loads this for old versions of Node and never calls it. It holds
  // 3 MB of tables, and makes new versions print a deprecation warning.
  alias: { 'whatwg-url': 'node:url' },
  // Fastify loads these only for schemas and for `inject`. See src/schemaless.ts.
  external: ['@fastify/ajv-compiler', '@fastify/fast-json-stringify-compiler', 'light-my-request'],
  plugins: [dropUnusedModels],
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
