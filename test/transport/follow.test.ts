// When a watch may resume, and when it needs a new list. test/cluster/transport.test.ts restores a real etcd.
import t from 'tap';
import { sleep } from '../../src/clock.ts';
import { ApiError } from '../../src/cluster/errors.ts';
import { follow } from '../../src/cluster/follow.ts';
import { QUICK_PAGING } from '../../src/cluster/paging.ts';
import { fakeClock } from '../support/clock.ts';

/** Each watch lasts some seconds and then ends, with an error if it has a code. Resolves to the calls and their times. */
async function callsFor(watches) {
  let suspended = 0;
  const clock = { ...fakeClock(), wall: () => clock.now() + suspended };
  const calls = [];
  const api = {
    async call(verb) {
      calls.push(`${verb} ${Math.round(clock.now() / 1000)}`);
      return { items: [], metadata: { resourceVersion: '1' } };
    },
    async watch() {
      calls.push(`watch ${Math.round(clock.now() / 1000)}`);
      const { lasts = 0, asleep = 0, code, retryAfterSeconds } = watches.shift() ?? { lasts: 3600 };
      await sleep(clock, lasts * 1000);
      suspended += asleep * 1000;
      if (code !== undefined) throw new ApiError('watch', 'nodes', { code, details: { retryAfterSeconds } });
    },
  };
  void follow({ api, clock, paging: QUICK_PAGING }, { resource: 'nodes' }, {});
  await clock.tick(600);
  return calls.slice(2).join(', ');
}

const full = { lasts: 30 };
const ROWS = [
  ['watches that run their length resume', [full, full], 'watch 30, watch 60'],
  ['a lost connection needs a list', [{ lasts: 5, code: 0 }], 'list 6, watch 6'],
  ['so does a server that shuts down cleanly', [{ lasts: 20 }], 'list 21, watch 21'],
  ['and one that cannot be reached between two watches', [full, { code: 0 }], 'watch 30, list 31, watch 31'],
  ['and a VM that was suspended', [{ lasts: 30, asleep: 60 }], 'list 31, watch 31'],
  ['and 410', [{ lasts: 5, code: 410 }], 'list 6, watch 6'],
  ['throttling is waited out', [full, { code: 429, retryAfterSeconds: 7 }], 'watch 30, watch 37'],
  ['but not for a day', [{ code: 429, retryAfterSeconds: 86_400 }], 'list 300, watch 300'],
  ['watches that end at once cause no hot loop', [{}, {}], 'list 1, watch 1, list 3, watch 3'],
];
for (const [name, watches, calls] of ROWS) t.equal(await callsFor([...watches]), calls, name);
