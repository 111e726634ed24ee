// A cluster in memory with a fake clock, for histories that are too long or too many for a real one.
import { isDeepStrictEqual } from 'node:util';
import { pino } from 'pino';
import { sleep } from '../../src/clock.ts';
import { ApiError } from '../../src/cluster/errors.ts';
import { DEFAULT_RULES } from '../../src/policy/rules.ts';
import { Metrics } from '../../src/telemetry/metrics.ts';
import { Reporter } from '../../src/watcher/reporter.ts';
import { startWatcher } from '../../src/watcher/watcher.ts';
import { fakeClock } from '../support/clock.ts';
import { isReady, nodeAddresses } from '../support/objects.ts';
import { Workloads } from './workloads.ts';

const EPOCH = Date.parse('2027-01-01T00:00:00Z');
const apiError = (resource, code, message, details) =>
  new ApiError('call', resource, { code, message, details });

export class World {
  clock = fakeClock(EPOCH);
  objects = {
    nodes: new Map(),
    pods: new Map(),
    namespaces: new Map(),
    budgets: new Map(),
    switch: new Map(),
  };
  nodes = this.objects.nodes;
  pods = this.objects.pods;
  workloads = new Workloads(this);
  stored = undefined;
  /** Each removal, with the state of the world at that moment. */
  removals = [];
  events = [];
  logs = [];
  /** Each call's name and time. */
  calls = [];
  /** What a test may change at any time. `failing` maps a call's name, or a pod's UID, to an HTTP status. */
  leading = true;
  watchLag = 1;
  stalledUntil = 0;
  failing = new Map();
  onCall = () => {};
  #version = 0;
  #processes = [];
  #watchedUntil = 0;

  constructor(flags = {}) {
    this.rules = { ...DEFAULT_RULES, ...flags };
    this.put('namespaces', { metadata: { name: 'default' } });
  }

  get now() {
    return this.clock.now();
  }
  /** In whole seconds, as Kubernetes writes it. */
  get date() {
    return new Date(this.now - (this.now % 1000)).toISOString();
  }
  run = this.clock.tick;
  after = this.clock.after;
  ipOf = (name) => this.nodes.get(name)?.status.addresses[0].address;
  podsOf = (owner) => [...this.pods.values()].filter((pod) => pod.owner === owner);
  isStale = ({ spec, status, startedUnder }) =>
    !!status.podIP &&
    this.nodes.has(spec.nodeName) &&
    [status.podIP, startedUnder ?? status.podIP].some((ip) => ip !== this.ipOf(spec.nodeName));
  findings = () => [...this.watcher.reconciler.progress.values()].flatMap(({ plan }) => plan?.findings ?? []);

  /** A watch lags, but keeps its order. */
  #send(resource, deliver, processes = this.#processes) {
    for (const { clock, streams } of processes) {
      const stream = streams[resource];
      stream.dueAt = Math.max(stream.dueAt, this.now + this.watchLag);
      clock.after(stream.dueAt - this.now, () => deliver(stream.sink));
    }
  }

  #deliver(resource, object, processes) {
    const copy = structuredClone(object);
    this.#send(resource, (sink) => sink.put(copy), processes);
  }

  put(resource, object) {
    object.metadata.uid ??= object.metadata.name;
    object.metadata.resourceVersion = String(++this.#version);
    this.objects[resource].set(object.metadata.uid, object);
    this.#deliver(resource, object);
    this.workloads.sync();
    return object;
  }

  drop(resource, key) {
    if (this.objects[resource].delete(key)) this.#send(resource, (sink) => sink.drop(key));
    this.workloads.sync();
  }

  setNode(name, ip = this.ipOf(name), { ready = 'True', ...more } = {}) {
    const conditions = [{ type: 'Ready', status: ready, lastHeartbeatTime: this.date }];
    const { metadata, spec } = { ...this.nodes.get(name), ...more };
    this.put('nodes', {
      metadata: { ...metadata, name },
      spec,
      status: { addresses: nodeAddresses(ip), conditions },
    });
  }

  setSwitch(recovery) {
    this.put('switch', { metadata: { name: 'hostdrift' }, data: { recovery } });
  }

  get mode() {
    return this.objects.switch.get('hostdrift')?.data.recovery ?? 'enabled';
  }

  /** The power fails: nothing of the process runs again. */
  kill() {
    if (this.#processes[0] && this.watcher.inCharge() && this.watcher.saver.upToDate)
      this.#watchedUntil = this.now - this.watchLag;
    this.#processes = [];
    return this;
  }

  lead(leading) {
    if (leading && !this.leading) void this.watcher.takeOver(this.#watchedUntil);
    this.leading = leading;
  }

  /** Starts the real watcher, in place of any earlier one, or beside it as `check --fix` does. */
  start({ beside } = {}) {
    if (!beside) this.kill();
    const after = (ms, call) => this.after(ms, () => this.#processes.includes(process) && call());
    const clock = { ...this.clock, after };
    const process = { clock, streams: {} };
    this.#processes.push(process);
    const post = (subject, notice) => this.events.push({ ...notice, kind: subject.kind, name: subject.name });
    const log = pino({}, { write: (line) => this.logs.push(JSON.parse(line).msg) });
    this.watcher = startWatcher({
      cluster: this.#cluster(process),
      clock,
      rules: this.rules,
      labelsPods: true,
      reporter: new Reporter(log, { post }, new Metrics()),
      leading: () => this.leading,
      isOwn: ({ name }) => name.startsWith('hostdrift'),
    });
    if (this.leading) void this.watcher.takeOver(this.#watchedUntil);
    return this;
  }

  #cluster(process) {
    const { clock, streams } = process;
    const answers = {
      readPod: ({ name }) => [...this.pods.values()].find((pod) => pod.metadata.name === name),
      readNode: (name) => this.nodes.get(name),
      readNamespace: (name) => this.objects.namespaces.get(name),
      readSwitch: () => ({ recovery: this.mode }),
      readController: ({ controller }) => this.workloads.objectOf(controller.name),
      preflight: ({ controller }) => (this.workloads.get(controller.name).refused ? 'refused' : undefined),
      readState: () => this.stored ?? {},
      writeState: (state, resourceVersion) => {
        if (isDeepStrictEqual(this.stored, { state, resourceVersion })) return resourceVersion;
        this.calls.push({ name: 'write', at: this.now });
        if (resourceVersion !== this.stored?.resourceVersion)
          throw apiError('configmaps', this.stored ? 409 : 404);
        this.stored = { state: structuredClone(state), resourceVersion: String(++this.#version) };
        return this.stored.resourceVersion;
      },
      label: ({ uid }) => this.pods.has(uid) && !!this.workloads.label(this.pods.get(uid)),
    };
    const enter = (name) => {
      this.calls.push({ name, at: this.now });
      this.onCall(name);
      if (this.failing.has(name))
        throw apiError(name, this.failing.get(name), 'made up', { retryAfterSeconds: this.retryAfter });
    };
    // A read sees the world as it is when the answer arrives, so that a wrong delete is never the world's doing.
    const calls = Object.entries(answers).map(([name, answer]) => [
      name,
      async (...args) => {
        const slow = name === 'preflight' && this.workloads.get(args[0].controller.name).preflightTakes;
        await sleep(clock, Math.max(slow || 5, this.stalledUntil - this.now));
        enter(name);
        return structuredClone(answer(...args));
      },
    ]);
    return {
      ...Object.fromEntries(calls),
      remove: async (pod, how) => {
        enter('remove');
        const removed = this.#remove(pod, how);
        await sleep(clock, 5);
        if (this.failing.has('answer')) throw apiError('pods', 0, 'no answer');
        return removed;
      },
      follow: (sinks) => {
        for (const [resource, sink] of Object.entries(sinks)) {
          streams[resource] = { sink, dueAt: 0 };
          for (const object of this.objects[resource].values()) this.#deliver(resource, object, [process]);
          this.#send(resource, () => sink.listed?.(), [process]);
        }
      },
    };
  }

  #remove({ uid, resourceVersion }, how) {
    const pod = this.pods.get(uid);
    if (pod?.metadata.resourceVersion !== resourceVersion) return false;
    if (this.failing.has(uid)) throw apiError('pods', this.failing.get(uid), 'made up');
    if (how === 'evict' && this.workloads.disruptionsAllowed(pod.owner) < 1)
      throw apiError('pods/eviction', 429, 'disruption budget');
    const { now, mode, leading } = this;
    const [node, stale, ready] = [this.nodes.get(pod.spec.nodeName), this.isStale(pod), isReady(pod)];
    const removal = {
      at: now,
      owner: pod.owner,
      how,
      stale,
      ready,
      pod: structuredClone(pod),
      node,
      mode,
      leading,
    };
    this.onRemoval?.(removal);
    this.removals.push(removal);
    this.workloads.terminate(pod);
    return true;
  }
}

/** So many nodes, with these workloads up on them, and hostdrift watching. `world.began` is the time then. */
export async function worldOf(nodeCount, workloads, flags) {
  const world = new World(flags);
  for (let n = 0; n < nodeCount; n++) world.setNode(`n${n}`, `10.0.0.${n}`);
  for (const [name, options] of Object.entries(workloads)) world.workloads.add(name, options);
  world.readdress = (net = 1, nodes = [...world.nodes.keys()]) =>
    nodes.forEach((name) => world.setNode(name, `10.0.${net}.${name.slice(1)}`));
  await world.run(600);
  await world.start().run(10);
  return Object.assign(world, { began: world.now, calls: [] });
}
