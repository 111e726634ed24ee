// A cluster in memory with a fake clock, for histories that are too long or too many for a real one.
import FakeTimers from '@sinonjs/fake-timers';
import { pino } from 'pino';
import { sleep } from '../../src/clock.ts';
import { DEFAULT_RULES } from '../../src/policy/rules.ts';
import { Metrics } from '../../src/telemetry/metrics.ts';
import { Reporter } from '../../src/watcher/reporter.ts';
import { startWatcher } from '../../src/watcher/watcher.ts';
import { ownedBy } from '../policy/fixtures.ts';
import {
  containerStatus,
  ipStatus,
  isReady,
  LABEL,
  nodeAddresses,
  podSpec,
  readyStatus,
} from '../support/objects.ts';

export class World {
  timers = FakeTimers.createClock(0, Infinity);
  nodes = new Map();
  pods = new Map();
  switch = {};
  /** Each removal, with the state of the world at that moment. */
  removals = [];
  events = [];
  labelled = [];
  /** How often a pod has been decided on, as a measure of work. */
  looks = 0;
  controllerReads = 0;
  /** What a test may change at any time. */
  leading = true;
  watchLag = 1;
  stalledUntil = 0;
  replacing = true;
  failing = new Set();
  guarded = new Set();
  allowance = 1;
  #serial = 0;
  #unreplaced = [];
  #streams = {};

  constructor(flags = {}) {
    this.rules = { ...DEFAULT_RULES, ...flags };
  }

  run = (seconds) => this.timers.tickAsync(seconds * 1000);
  podsOf = (owner) =>
    [...this.pods.values()].filter((pod) => pod.metadata.ownerReferences?.[0].name === owner);
  isStale = (pod) =>
    this.nodes.get(pod.spec.nodeName)?.status.addresses.every(({ address }) => address !== pod.status.podIP);

  /** A watch lags, but keeps its order. */
  #send(resource, deliver) {
    const stream = this.#streams[resource];
    if (!stream) return;
    stream.dueAt = Math.max(stream.dueAt, this.timers.now + this.watchLag);
    this.timers.setTimeout(
      () => this.#streams[resource] === stream && deliver(stream.sink),
      stream.dueAt - this.timers.now,
    );
  }

  #put(resource, object) {
    const copy = structuredClone(object);
    this.#send(resource, (sink) => sink.put(copy));
  }

  setNode(name, ip, metadata) {
    const node = {
      metadata: { ...this.nodes.get(name)?.metadata, name, uid: name, ...metadata },
      status: { addresses: nodeAddresses(ip) },
    };
    this.nodes.set(name, node);
    this.#put('nodes', node);
  }

  deleteNode(name) {
    this.nodes.delete(name);
    this.#send('nodes', (sink) => sink.drop(name));
  }

  setSwitch(recovery) {
    this.switch = { recovery };
    this.#put('switch', { metadata: { uid: 'switch' }, data: this.switch });
  }

  addPod(owner, nodeName, options = {}) {
    const { kind = 'DaemonSet', ready = true, metadata, spec, wrongIP } = options;
    const uid = `pod-${++this.#serial}`;
    const name = kind === 'StatefulSet' ? `${owner}-${nodeName}` : `${owner}-${uid}`;
    const labels = { app: owner, [LABEL]: 'true' };
    const pod = {
      metadata: {
        uid,
        name,
        namespace: 'default',
        labels,
        ownerReferences: ownedBy(kind, 'apps/v1', owner),
        ...metadata,
      },
      spec: podSpec({ nodeName, ...spec }),
      status: {
        ...ipStatus(wrongIP ?? this.nodes.get(nodeName).status.addresses[0].address),
        ...readyStatus(ready),
        containerStatuses: [containerStatus(uid)],
      },
      origin: [owner, nodeName, options],
    };
    this.pods.set(uid, pod);
    this.#put('pods', pod);
    return pod;
  }

  changePod(pod, change) {
    change(pod);
    this.#put('pods', pod);
  }

  removePod(pod) {
    const { uid } = pod.metadata;
    this.changePod(pod, ({ metadata }) => (metadata.deletionTimestamp = 'now'));
    this.timers.setTimeout(() => {
      if (!this.pods.delete(uid)) return;
      this.#send('pods', (sink) => sink.drop(uid));
      this.#unreplaced.push(pod.origin);
      this.timers.setTimeout(() => this.replace(), 20);
    }, pod.origin[2].graceMs ?? 100);
  }

  replace() {
    if (!this.replacing) return;
    for (const origin of this.#unreplaced.splice(0)) if (this.nodes.has(origin[1])) this.addPod(...origin);
  }

  /** Starts the real watcher, in place of any earlier one. */
  start({ isOwn = () => false } = {}) {
    const process = (this.process = {});
    const alive = () => this.process === process;
    const clock = {
      now: () => this.timers.now,
      wall: () => this.timers.now,
      after: (ms, call) => {
        const timer = this.timers.setTimeout(() => alive() && call(), Math.ceil(ms));
        return () => this.timers.clearTimeout(timer);
      },
    };
    // A read sees the world as it is when the answer arrives, so that a wrong delete is never the world's doing.
    const call =
      (name, answer) =>
      async (...args) => {
        await sleep(clock, Math.max(5, this.stalledUntil - this.timers.now));
        if (this.failing.has(name)) throw new Error(`${name} failed`);
        return structuredClone(answer(...args));
      };
    const cluster = {
      follow: (sinks) => {
        for (const [resource, sink] of Object.entries(sinks)) this.#streams[resource] = { sink, dueAt: 0 };
        for (const pod of this.pods.values()) this.#put('pods', pod);
        for (const node of this.nodes.values()) this.#put('nodes', node);
        this.#put('switch', { metadata: { uid: 'switch' }, data: this.switch });
        for (const resource of ['pods', 'nodes']) this.#send(resource, (sink) => sink.listed());
      },
      readPod: call('readPod', ({ name }) =>
        [...this.pods.values()].find((pod) => pod.metadata.name === name),
      ),
      readNode: call('readNode', (name) => this.nodes.get(name)),
      readSwitch: call('readSwitch', () => this.switch),
      readController: call('readController', ({ controller }) => {
        this.controllerReads++;
        const lacking = this.#unreplaced.filter(
          ([owner, node]) => owner === controller?.name && this.nodes.has(node),
        );
        return {
          kind: 'DaemonSet',
          status: { currentNumberScheduled: 0, desiredNumberScheduled: lacking.length },
        };
      }),
      readAllowance: call('readAllowance', () => this.allowance),
      label: call('label', ({ uid }) => {
        if (!this.pods.has(uid)) return false;
        this.labelled.push(this.timers.now);
        this.changePod(this.pods.get(uid), ({ metadata }) => (metadata.labels[LABEL] ??= 'true'));
        return true;
      }),
      remove: async ({ uid }, how) => this.#remove(this.pods.get(uid), how),
    };
    const events = {
      post: (subject, notice) => this.events.push({ ...notice, kind: subject.kind, name: subject.name }),
    };
    const reporter = new Reporter(pino({ level: 'silent' }), events, new Metrics());
    const decided = reporter.decided.bind(reporter);
    reporter.decided = (...args) => {
      this.looks++;
      decided(...args);
    };
    this.watcher = startWatcher({
      cluster,
      clock,
      rules: this.rules,
      reporter,
      leading: () => this.leading,
      isOwn,
    });
    this.watcher.startBackfill();
    return this;
  }

  #remove(pod, how) {
    if (!pod) return { result: 'skipped' };
    const [owner, node] = pod.origin;
    const error = new Error('remove failed');
    if (this.failing.has('remove') || this.failing.has(pod.metadata.uid)) return { result: 'failed', error };
    if (how === 'evict' && this.guarded.has(owner)) return { result: 'budget', detail: `budget ${owner}` };
    this.removals.push({
      at: this.timers.now / 1000,
      owner,
      how,
      stale: this.isStale(pod),
      ready: isReady(pod),
      pod: structuredClone(pod),
      node: this.nodes.get(node),
      mode: this.switch.recovery ?? 'enabled',
      leading: this.leading,
    });
    this.removePod(pod);
    return this.failing.has('answer') ? { result: 'unknown', error } : { result: 'removed' };
  }
}
