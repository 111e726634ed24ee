import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import t from 'tap';
import { serveCommand } from '../../src/flags.ts';
import { hostdrift } from '../support/hostdrift.ts';
import { offline, writeKeyPair } from './offline.ts';

const { folder, kubeconfig, ca, serving } = await offline();
const file = (name, content) => (writeFileSync(join(folder, name), content), join(folder, name));

t.test('flags are read as people type them', async (t) => {
  const rows = [
    [['--recovery', ' Dry-Run\r'], { recovery: 'dry-run' }],
    [['--settle', '1M30S '], { settle: 90_000 }],
    [['--settle=0'], { settle: 0 }],
    [['--settle=500ms'], { settle: 500 }],
    [['--hold', 'App = Ceph', '--hold=a.io/b=,c=d'], { hold: ['app=ceph', 'a.io/b=', 'c=d'] }],
    [['--exclude-namespaces', 'Rook, b,'], { excludeNamespaces: ['rook', 'b'] }],
    [['--port', ' 443\n', '--log-level=DEBUG'], { port: 443, logLevel: 'debug' }],
  ];
  for (const [args, expected] of rows) {
    const command = serveCommand().exitOverride();
    command.parseOptions(args);
    t.hasStrict(command.opts(), expected, JSON.stringify(args));
  }
});

t.test('what is wrong gets one line and exit code 2', async (t) => {
  const taken = createServer().listen(0, '127.0.0.1').unref();
  await once(taken, 'listening');
  const serve = ['serve', '--kubeconfig', kubeconfig, '--host=127.0.0.1', '--port=0', '--health-port=0'];
  const rows = [
    [['serv'], /unknown command 'serv'.*serve/],
    [[...serve, '--setle', '1s'], /unknown option.*--settle/],
    [[...serve, 'extra'], /too many arguments/],
    [[...serve, '--settle=15'], /--settle.*such as 15s/],
    [[...serve, '--settle=25h'], /at most 24h/],
    [[...serve, '--recovery=off'], /one of enabled, dry-run, disabled/],
    [[...serve, '--hold=app!=a'], /key=value/],
    [[...serve, '--namespace=../a'], /namespace's name/],
    [[...serve, '--max-deletes-per-second=0'], /from 0.001/],
    [[...serve, '--recovery=\x1b[2J'], /' \[2J' is invalid/],
    [[...serve, `--port=${taken.address().port}`], /cannot listen on port \d+: .*EADDRINUSE/],
    [[...serve, `--health-port=${taken.address().port}`], /cannot listen on port \d+: .*EADDRINUSE/],
    [[...serve, '--context=other'], /no context "other"/],
    [[...serve, '--kubeconfig', join(folder, 'missing')], /cannot read the kubeconfig.*ENOENT/],
    [
      [...serve, '--kubeconfig', file('broken', 'users:\n- token: SECRET\n  : [')],
      /cannot read the kubeconfig(?!.*SECRET)/,
    ],
    [[...serve, '--kubeconfig', file('text', 'hello')], /no current context/],
    [[...serve, '--cert-dir', folder], /tls.crt.*ENOENT/],
    [
      [...serve, '--cert-dir', writeKeyPair(join(folder, 'mixed'), { ...serving, key: ca.key })],
      /does not belong/,
    ],
    [['serve'], /pass --kubeconfig/, { KUBECONFIG: kubeconfig }],
    [['serve'], /HOSTDRIFT_PORT.*port from 0/, { HOSTDRIFT_PORT: 'tcp://10.96.0.2:443' }],
    [['serve'], /HOSTDRIFT_NO_BACKFILL must be/, { HOSTDRIFT_NO_BACKFILL: 'maybe' }],
    [
      ['serve'],
      /no context "x"/,
      { HOSTDRIFT_KUBECONFIG: kubeconfig, HOSTDRIFT_CONTEXT: 'x', HOSTDRIFT_SETTLE: '' },
    ],
    [['check', '-o', 'yaml'], /one of table, json/],
    [['check'], /no kubeconfig found/, { HOME: folder }],
  ];
  for (const [args, cause, env] of rows) {
    const { code, stdout, stderr } = await hostdrift(args, { env });
    t.match(
      { code, stdout, stderr, line: stderr },
      { code: 2, stdout: /^$/, stderr: cause, line: /^hostdrift: .*\n$/ },
      String(cause),
    );
  }
});

t.test('--help and --version', async (t) => {
  t.match(await hostdrift(['--help']), { code: 0, stdout: /serve[^]*check/ });
  t.match(await hostdrift(['--version']), { code: 0, stdout: /^\d+\.\d+\.\d+\n$/ });
  t.match(await hostdrift([]), { code: 2, stderr: /^Usage/ });
});
