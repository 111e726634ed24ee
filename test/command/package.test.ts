import { cpSync, existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import t from 'tap';
import { freePort, request } from '../support/http.ts';
import { pod } from '../support/objects.ts';
import { mustRun, start } from '../support/processes.ts';
import { review } from '../support/reviews.ts';
import { ROOT, tool } from '../support/tools.ts';
import { until } from '../support/until.ts';
import { offline } from './offline.ts';

const { folder, ca, certDir, kubeconfig } = await offline();
const env = { npm_config_prefer_offline: 'true', npm_config_audit: 'false' };

// A copy of the work tree, since packing builds, and other tests are running the build that is here.
const cwd = join(folder, 'repository');
const files = await mustRun('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], {
  cwd: ROOT,
});
for (const file of files.split('\0').filter((file) => file && existsSync(join(ROOT, file))))
  cpSync(join(ROOT, file), join(cwd, file));
for (const args of [
  ['init'],
  ['add', '.'],
  [
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@example.com',
    '-c',
    'commit.gpgsign=false',
    'commit',
    '-m',
    'test',
  ],
]) {
  await mustRun('git', args, { cwd });
}

const SOURCES = {
  'a git URL': async () => `git+file://${cwd}`,
  'npm pack': async () => {
    symlinkSync(join(ROOT, 'node_modules'), join(cwd, 'node_modules'));
    return join(cwd, (await mustRun('npm', ['pack'], { cwd, env })).trim().split('\n').at(-1));
  },
};

for (const [n, [name, source]] of Object.entries(SOURCES).entries()) {
  t.test(`installed from ${name}`, async (t) => {
    const prefix = join(folder, `prefix-${n}`);
    mkdirSync(prefix);
    await mustRun('npm', ['install', '--global', '--prefix', prefix, await source()], { cwd: prefix, env });
    for (const file of ['install.yaml', 'chart/templates/_helpers.tpl'])
      t.ok(existsSync(join(prefix, 'lib/node_modules/hostdrift/deploy', file)));

    const [port, healthPort] = [await freePort(), await freePort()];
    const args = [
      'serve',
      '--kubeconfig',
      kubeconfig,
      '--cert-dir',
      certDir,
      '--host=127.0.0.1',
      `--port=${port}`,
      `--health-port=${healthPort}`,
    ];
    const server = start(join(prefix, 'bin/hostdrift'), args, { stdio: 'ignore' });
    t.teardown(() => server.stop());
    const body = JSON.stringify(review(pod('default', 'a')));
    t.match(
      await until('an answer', () =>
        request(`https://127.0.0.1:${port}/mutate`, { method: 'POST', ca: ca.cert, body }),
      ),
      { text: /JSONPatch/ },
    );

    const PATH = join(prefix, 'bin') + delimiter + process.env.PATH;
    t.match(
      await mustRun(await tool('kubectl'), ['hostdrift', 'check', '--help'], { env: { PATH } }),
      /--fix/,
    );
  });
}
