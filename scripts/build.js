// Bundles the command into one file: loading the libraries module by module costs 50 MB more memory.
import { build } from 'esbuild';
import { readdir, readFile, writeFile } from 'node:fs/promises';

/** The Kubernetes client's index of generated code would bring in 800 classes, of which KubeConfig needs these. */
const withoutGeneratedModels = {
  name: 'without-generated-models',
  setup: ({ onLoad }) =>
    onLoad({ filter: /client-node.dist.gen.index\.js$/ }, () => ({
      contents: "export * from './configuration.js'; export * from './servers.js';",
    })),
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
  plugins: [withoutGeneratedModels],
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
