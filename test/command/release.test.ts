// What `npm run release` decides before it publishes. test/e2e/release.e2e.ts makes a real release.
import { load } from 'js-yaml';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { parseRegistry } from '../../scripts/release/registry.ts';
import { run, scratchFolder } from '../support/processes.ts';
import { ROOT } from '../support/tools.ts';

const read = (path) => load(readFileSync(join(ROOT, path), 'utf8'));
const { version } = read('package.json');
const TSX = import.meta.resolve('tsx');

t.test('one version number serves the package, chart and image', async (t) => {
  t.has(read('deploy/chart/Chart.yaml'), { version, appVersion: version });
  const documented = readFileSync(join(ROOT, 'docs/install.md'), 'utf8').match(
    /(?<=hostdrift[:-])\d+\.\d+\.\d+/g,
  );
  t.same([...new Set(documented)], [version]);
});

t.test('a registry is taken as people type it', async (t) => {
  const accepted = {
    'ghcr.io/Some-Owner': 'ghcr.io/some-owner',
    'ghcr.io/you/': 'ghcr.io/you',
    'oci://ghcr.io/you': 'ghcr.io/you',
    'https://registry.example.com/a/b_c//': 'registry.example.com/a/b_c',
    'localhost:5000': 'localhost:5000',
    'registry:5000/team': 'registry:5000/team',
  };
  for (const [typed, registry] of Object.entries(accepted)) t.equal(parseRegistry(typed), registry);

  const refused = {
    '': /start with the registry's host/,
    'you/hostdrift': /start with the registry's host/,
    'http://localhost:5000': /must serve HTTPS/,
    'ghcr.io/you/hostdrift:1.0': /without a tag/,
    'ghcr.io//you': /a host and a path/,
    'ghcr.io/': /add the owner/,
    'docker.io/you': /no nested names/,
  };
  for (const [typed, why] of Object.entries(refused)) t.throws(() => parseRegistry(typed), why, `"${typed}"`);
});

/** Runs Node in an empty folder, with nothing on PATH but these programs, which do nothing. */
function withFakes(programs, args, env = {}) {
  const cwd = scratchFolder();
  const PATH = join(cwd, 'bin');
  mkdirSync(PATH);
  for (const program of programs) writeFileSync(join(PATH, program), '#!/bin/sh\n', { mode: 0o755 });
  const outsideActions = { GITHUB_ACTIONS: '', GITHUB_REF_TYPE: '', ACTIONS_ID_TOKEN_REQUEST_URL: '' };
  return run(process.execPath, ['--import', TSX, ...args], { cwd, env: { PATH, ...outsideActions, ...env } });
}

t.test('it says what stops it, and runs nothing', async (t) => {
  const all = ['buildah', 'helm', 'syft', 'cosign'];
  const registry = ['registry.invalid'];
  const rows = [
    [all, [], {}, /missing required argument 'REGISTRY'/],
    [all, ['you'], {}, /^error: cannot release to "you"/],
    [['helm', 'syft'], registry, {}, /^error: not on PATH: buildah \(Debian.*, cosign \(conda-forge/],
    [all, registry, { GITHUB_REF_TYPE: 'tag', GITHUB_REF_NAME: 'v0.0.1' }, `tag it v${version}`],
    [all, registry, { GITHUB_ACTIONS: 'true' }, /id-token: write/],
  ];
  for (const [programs, args, env, stderr] of rows) {
    const result = await withFakes(programs, [join(ROOT, 'scripts/release.ts'), ...args], env);
    t.match(result, { code: 1, stdout: /^$/, stderr }, String(stderr));
  }
});

t.test('it signs without a key in Actions, and with one elsewhere', async (t) => {
  async function commands(key, env) {
    const script = `import { signer } from ${JSON.stringify(join(ROOT, 'scripts/release/sign.ts'))};
      signer(${JSON.stringify(key)}, '.').artifact({ reference: 'image' });`;
    return (await withFakes(['cosign'], ['--input-type=module', '--eval', script], env)).stdout;
  }
  const actions = { GITHUB_ACTIONS: 'true', ACTIONS_ID_TOKEN_REQUEST_URL: 'https://token.invalid' };
  t.equal(await commands(undefined, actions), '+ cosign sign --yes --recursive image\n');
  t.match(await commands('own.key', actions), /cosign sign .*--key=own.key .*--tlog-upload=false/);
  t.match(
    await commands(undefined),
    /generate-key-pair\n[^]*cosign sign .*--key=cosign.key .*--tlog-upload=false/,
  );
});
