import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { Agent, createServer } from 'node:http';
import { join } from 'node:path';
import t from 'tap';
import { request } from './http.ts';
import { mustRun, scratchFolder } from './processes.ts';
import { tool } from './tools.ts';
import { until } from './until.ts';

t.test('without conda, releases are fetched and their checksums verified', async (t) => {
  const folder = scratchFolder();
  const script = (name) => `#!/bin/sh\necho ${name}\n`;
  mkdirSync(join(folder, 'etcd-v3'));
  writeFileSync(join(folder, 'etcd-v3/etcd'), script('etcd'), { mode: 0o755 });
  await mustRun('tar', ['-czf', 'etcd.tar.gz', 'etcd-v3'], { cwd: folder });
  const sum = (bytes) => createHash('sha256').update(bytes).digest('hex');
  const archive = readFileSync(join(folder, 'etcd.tar.gz'));
  const files = {
    '/kubectl': script('kubectl'),
    '/kubectl.sha256': sum(script('kubectl')),
    '/etcd.tar.gz': archive,
    '/SHA256SUMS': `${sum('other')}  other.zip\n${sum(archive)}  etcd.tar.gz\n`,
    '/WRONG': `${sum(archive)}  other.zip\n${sum('other')}  etcd.tar.gz\n`,
  };
  let downloads = 0;
  const server = createServer(({ url }, response) =>
    response.writeHead(++downloads && url in files ? 200 : 404).end(files[url]),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close());
  const at = (name) => `http://127.0.0.1:${server.address().port}/${name}`;
  const cache = join(folder, 'cache');
  const find = (name, sums, env = {}) =>
    tool(name, {
      cache,
      env: { PATH: '', ...env },
      releases: () => [
        { url: at('kubectl'), checksums: at('kubectl.sha256') },
        { url: at('etcd.tar.gz'), checksums: at(sums), member: 'etcd-v3/etcd' },
      ],
    });

  await t.rejects(find('etcd', 'WRONG'), /does not match its published checksum/);
  await t.rejects(find('etcd', 'MISSING'), /404/);
  t.same(readdirSync(cache), [], 'a failed install leaves nothing');
  t.equal(await mustRun(await find('etcd', 'SHA256SUMS'), []), 'etcd\n');
  downloads = 0;
  t.equal(await mustRun(await find('kubectl', 'SHA256SUMS'), []), 'kubectl\n');
  t.equal(downloads, 0, 'the cache is used');
  for (const variable of ['TEST_BIN_DIR', 'PATH']) {
    t.equal(
      await find('etcd', 'WRONG', { [variable]: join(folder, 'etcd-v3') }),
      join(folder, 'etcd-v3/etcd'),
      `${variable} comes first`,
    );
  }
});

t.test('a request survives a reset that follows an early answer', async (t) => {
  const server = createServer(({ socket }, response) => {
    response.writeHead(503).end();
    setImmediate(() => socket.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close());
  const agent = new Agent({ keepAlive: true });
  const url = `http://127.0.0.1:${server.address().port}`;
  t.match(await request(url, { method: 'POST', agent, body: Buffer.alloc(64e6) }), { status: 503 });
  await until('the connection to go', () => Object.keys(agent.sockets).length === 0);
});
