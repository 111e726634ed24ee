// A restarted API server has no history, so each watch that it finds out of date needs a new list.
import { setTimeout as sleep } from 'node:timers/promises';
import { ref } from '../../support/client.ts';
import { until } from '../../support/until.ts';
import { NAMESPACE } from '../objects.ts';
import { peakMB } from '../usage.ts';
import { auditFromNow } from './audit.ts';

/** A watch that saw etcd's very last write would resume. So the server is paused, and another write comes last. */
async function killAfterUnseenWrite(plane, { child }) {
  child.kill('SIGSTOP');
  await sleep(500);
  await plane.api.create(ref('ConfigMap', NAMESPACE, 'last-write'));
  await plane.killApiServer();
  child.kill('SIGCONT');
}

export async function relist({ plane, server, prober }) {
  await killAfterUnseenWrite(plane, server);
  const calls = auditFromNow(plane);
  prober.begin(server);
  await plane.startApiServer();

  const spanOf = (resource) => {
    const [lists, watches] = [calls(`list ${resource}`), calls(`watch ${resource}`)];
    const watch = watches.find(({ at }) => at > lists.at(-1)?.at);
    return watch ? [lists[0].at, watch.at] : [];
  };
  const relisted = () => {
    const times = ['nodes', 'pods'].flatMap(spanOf);
    return times.length === 4 && [Math.min(...times), Math.max(...times)];
  };
  const [from, to] = await until('nodes and pods to be listed again', relisted, {
    seconds: 180,
    everyMs: 1000,
  });
  return { seconds: (to - from) / 1000, admission: await prober.end(from, to), peakMB: peakMB(server.child) };
}
