import t from 'tap';
import { proxyFor } from '../../src/cluster/proxy.ts';

const [A, B] = ['http://a.invalid:3128', 'http://b.invalid:3128'];

t.test('the variables count as they do in Go', async (t) => {
  const rows = [
    ['https', { HTTPS_PROXY: A, https_proxy: B }, A],
    ['https', { HTTPS_PROXY: '', https_proxy: B }, B],
    ['https', { HTTP_PROXY: A }, undefined],
    ['https', { ALL_PROXY: A, all_proxy: A, npm_config_https_proxy: A }, undefined],
    ['https', { HTTPS_PROXY: 'a.invalid:3128' }, A],
    ['https', { HTTPS_PROXY: 'socks5://a.invalid' }, 'socks5://a.invalid'],
    ['http', { HTTP_PROXY: A, http_proxy: B }, A],
    ['http', { HTTPS_PROXY: A }, undefined],
    ['https', { HTTPS_PROXY: A, NO_PROXY: 'other', no_proxy: '*' }, A],
    ['https', { HTTPS_PROXY: A, NO_PROXY: '', no_proxy: '*' }, undefined],
  ];
  for (const [scheme, env, proxy] of rows)
    t.equal(
      proxyFor(new URL(`${scheme}://api.corp.example`), env),
      proxy,
      `${scheme}, ${JSON.stringify(env)}`,
    );
});

t.test('and so do the entries of NO_PROXY', async (t) => {
  // The value, the servers that it exempts, and those that it does not.
  const rows = [
    ['', ['localhost:6443', '127.0.0.2', '[::1]'], ['a.localhost', '10.0.0.1']],
    ['corp.example', ['corp.example', 'api.corp.example:6443'], ['acorp.example', 'corp.example.com']],
    ['.corp.example', ['api.corp.example'], ['corp.example']],
    ['*.corp.example', ['a.b.corp.example'], ['corp.example']],
    ['*corp.example', [], ['acorp.example', 'api.corp.example']],
    [' other , CORP.Example ,', ['API.corp.example'], ['example']],
    ['other corp.example', [], ['corp.example']],
    ['other,*', ['corp.example', '10.0.0.1'], []],
    ['corp.example:443', ['api.corp.example'], ['api.corp.example:6443']],
    ['müller.example', ['api.xn--mller-kva.example'], ['muller.example']],
    ['10.0.0.1', ['10.0.0.1:6443', '[::ffff:10.0.0.1]'], ['10.0.0.10', '110.0.0.1']],
    ['10.0.0.1:6443', ['10.0.0.1:6443'], ['10.0.0.1']],
    ['10.96.0.0/12', ['10.96.0.1'], ['10.112.0.1', '[fd00::1]', 'corp.example']],
    ['fd00:0::1', ['[fd00::1]:6443'], ['[fd00::2]']],
    ['[fd00::1]:6443', ['[fd00::1]:6443'], ['[fd00::1]']],
    ['::/0', ['[fd00::1]'], ['10.0.0.1']],
    ['.0.1,10.*,10/8,:443,10.0.0.0/33', [], ['10.0.0.1', 'corp.example']],
  ];
  for (const [NO_PROXY, direct, proxied] of rows) {
    const isDirect = (host) => !proxyFor(new URL(`https://${host}`), { HTTPS_PROXY: A, NO_PROXY });
    t.same([...direct, ...proxied].filter(isDirect), direct, `"${NO_PROXY}"`);
  }
});
