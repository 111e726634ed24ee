// What keeps a large cluster small in memory. The benchmark measures the effect.
import FakeTimers from '@sinonjs/fake-timers';
import t from 'tap';
import { gentlePaging } from '../../src/cluster/paging.ts';
import { DEFAULT_RULES } from '../../src/policy/rules.ts';
import { Store } from '../../src/watcher/store.ts';
import { ownedBy } from '../policy/fixtures.ts';
import { containerStatus, ipStatus, pod } from '../support/objects.ts';

const agent = (uid, ip, metadata) => ({
  ...pod('default', uid, { nodeName: 'n0' }, { uid, ownerReferences: ownedBy('DaemonSet'), ...metadata }),
  status: { ...ipStatus(ip), containerStatuses: [containerStatus(uid)] },
});

t.test('views share what is equal, and only that', async (t) => {
  const store = new Store(DEFAULT_RULES);
  const put = (...args) => {
    store.putPod(agent(...args));
    return store.pods.get(args[0]).view;
  };
  const [a, b, c] = [put('a', '10.0.0.1'), put('b', '10.0.0.1'), put('c', '10.0.0.2')];
  t.ok(a.controller === c.controller && a.ips === b.ips);
  t.same(c.ips, ['10.0.0.2']);
  const { runs } = a;
  t.equal(put('a', '10.0.0.2', { resourceVersion: '2' }), a, 'a change replaces no view');
  t.same([a.resourceVersion, a.ips, b.ips], ['2', ['10.0.0.2'], ['10.0.0.1']]);
  t.equal(a.runs, runs, 'nor what it leaves as it was');
});

t.test("all of the server's lists share one pace, and a pause earns no burst", async (t) => {
  const timers = FakeTimers.createClock(0);
  const paging = gentlePaging({ now: () => timers.now, after: (ms, call) => timers.setTimeout(call, ms) });
  const times = [];
  for (const pages of [3, 2]) {
    for (let n = 0; n < pages; n++) void paging.turn().then(() => times.push(timers.now));
    await timers.tickAsync(1000);
  }
  t.same(times, [0, 15, 30, 1000, 1015]);
});
