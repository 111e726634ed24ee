// The controllers, the scheduler and the kubelets of a cluster in memory.
import { ownedBy } from '../policy/fixtures.ts';
import { containerStatus, ipStatus, isReady, LABEL, podSpec } from '../support/objects.ts';

const isLive = (pod) => !pod.metadata.deletionTimestamp;

export class Workloads extends Map {
  #world;
  #serial = 0;
  #due = false;

  constructor(world) {
    super();
    this.#world = world;
  }

  /**
   * A test may change any option later, through `change`. Pods get as far as `reach`, which may be a function of the
   * pod. `refused` keeps new ones from being created, and `wrongIP` gives them that.
   */
  add(name, options) {
    const defaults = {
      kind: 'DaemonSet',
      replicas: this.#world.nodes.size,
      reach: 2,
      stopMs: 100,
      startMs: 100,
    };
    this.set(name, { name, ...defaults, ...options });
    this.sync();
  }

  change(name, options) {
    Object.assign(this.get(name), options);
    this.sync();
  }

  objectOf(name) {
    const { kind, replicas, parallel, maxUnavailable } = this.get(name);
    const spec = { replicas, template: {}, podManagementPolicy: parallel ? 'Parallel' : undefined };
    const status = {
      observedGeneration: 1,
      desiredNumberScheduled: this.#world.nodes.size,
      numberMisscheduled: 0,
    };
    const updateStrategy = { rollingUpdate: { maxUnavailable } };
    return kind === 'Job' ? undefined : { kind, spec: { ...spec, updateStrategy }, status };
  }

  disruptionsAllowed(name) {
    const healthy = this.#world.podsOf(name).filter((pod) => isLive(pod) && isReady(pod)).length;
    return Math.max(0, healthy - (this.get(name).minAvailable ?? -Infinity));
  }

  sync() {
    if (this.#due) return;
    this.#due = true;
    this.#world.after(20, () => {
      this.#due = false;
      for (const workload of this.values()) this.#syncOne(workload);
    });
  }

  #syncOne(workload) {
    const world = this.#world;
    const { name, kind, replicas, parallel, refused, minAvailable } = workload;
    const pods = world.podsOf(name);
    for (const pod of pods) {
      if (pod.spec.nodeName && !world.nodes.has(pod.spec.nodeName)) world.drop('pods', pod.metadata.uid);
      else if (isLive(pod)) this.#advance(pod, workload, pods);
    }
    const create = (more) => refused || this.#create(workload, more);
    if (kind === 'DaemonSet') {
      const covered = new Set(pods.map(({ target }) => target));
      for (const target of world.nodes.keys()) if (!covered.has(target)) create({ target });
    } else if (kind === 'StatefulSet') {
      for (let ordinal = 0; ordinal < replicas; ordinal++) {
        const pod = pods.find((pod) => pod.ordinal === ordinal);
        if (!pod) create({ ordinal });
        if (!parallel && !(pod && isLive(pod) && isReady(pod))) break;
      }
      for (const pod of pods) if (pod.ordinal >= replicas) this.terminate(pod);
    } else {
      const live = pods.filter(isLive).sort((a, b) => b.stage - a.stage);
      for (let count = live.length; count < replicas; count++) create();
      for (const pod of live.slice(replicas)) this.terminate(pod);
    }

    const status = { disruptionsAllowed: this.disruptionsAllowed(name) };
    const spec = { selector: { matchLabels: { app: name } }, minAvailable };
    if (minAvailable === undefined) {
      if (world.objects.budgets.has(name)) world.drop('budgets', name);
    } else if (world.objects.budgets.get(name)?.status.disruptionsAllowed !== status.disruptionsAllowed) {
      world.put('budgets', { metadata: { name, namespace: 'default' }, spec, status });
    }
  }

  #create({ name: owner, kind, labels = { [LABEL]: 'true' } }, more) {
    const uid = `pod-${++this.#serial}`;
    const metadata = {
      uid,
      name: `${owner}-${more?.ordinal ?? uid}`,
      namespace: 'default',
      creationTimestamp: this.#world.date,
      labels: { app: owner, ...labels },
      ownerReferences: ownedBy(kind, { Job: 'batch/v1', ReplicationController: 'v1' }[kind], owner),
    };
    const tolerations = kind === 'DaemonSet' ? [{ operator: 'Exists' }] : [];
    this.#world.put('pods', {
      metadata,
      spec: podSpec({ tolerations }),
      status: {},
      owner,
      stage: -1,
      ...more,
    });
  }

  #advance(pod, workload, siblings) {
    const world = this.#world;
    if (!pod.spec.nodeName) {
      const load = (name) => siblings.filter(({ spec }) => spec.nodeName === name).length;
      const isFree = (name) =>
        !world.nodes.get(name).spec?.unschedulable && !(workload.hostPort && load(name));
      const nodeName =
        pod.target ?? [...world.nodes.keys()].filter(isFree).sort((a, b) => load(a) - load(b))[0];
      if (!nodeName) return;
      Object.assign(pod, { boundAt: world.now }).spec.nodeName = nodeName;
      pod.status.conditions = [{ type: 'PodScheduled', status: 'True', lastTransitionTime: world.date }];
      world.put('pods', pod);
    }
    const reach = () => (typeof workload.reach === 'function' ? workload.reach(pod) : workload.reach);
    if (pod.starting || pod.broken || pod.stage >= reach()) return;
    pod.starting = true;
    world.after(workload.startMs, () => {
      pod.starting = false;
      if (!world.pods.has(pod.metadata.uid) || !world.nodes.has(pod.spec.nodeName)) return;
      if (!pod.status.podIP)
        Object.assign(pod.status, ipStatus(workload.wrongIP ?? world.ipOf(pod.spec.nodeName)));
      this.setStage(pod, Math.max(pod.stage, reach()));
    });
  }

  setStage(pod, stage, more) {
    const { date } = this.#world;
    const [run = containerStatus(pod.metadata.uid, 'main', date)] = pod.status.containerStatuses ?? [];
    const ready = { type: 'Ready', status: stage === 2 ? 'True' : 'False', lastTransitionTime: date };
    Object.assign(pod.status, {
      phase: stage > 0 ? 'Running' : 'Pending',
      containerStatuses: stage > 0 ? [run] : undefined,
      conditions: [...pod.status.conditions.filter(({ type }) => type !== 'Ready'), ready],
    });
    const startedUnder = stage > 0 ? (pod.startedUnder ?? pod.status.podIP) : undefined;
    this.#world.put('pods', Object.assign(pod, { stage, startedUnder, ...more }));
  }

  /** Its container starts again under the IP in its status. A reboot makes the sandbox anew too. */
  restart(pod, { reboot } = {}) {
    const [run] = pod.status.containerStatuses ?? [];
    if (!run) return;
    const { date } = this.#world;
    pod.status.containerStatuses = [
      { ...containerStatus(run.containerID, 'main', date), restartCount: run.restartCount + 1 },
    ];
    if (reboot)
      pod.status.conditions.unshift({
        type: 'PodReadyToStartContainers',
        status: 'True',
        lastTransitionTime: date,
      });
    this.#world.put('pods', Object.assign(pod, { startedUnder: pod.status.podIP }));
  }

  /** As a kubelet's restart does: the status shows the new IP, and the container keeps the old one. */
  heal(pod) {
    const ip = this.#world.ipOf(pod.spec.nodeName);
    if (ip && pod.status.podIP)
      this.#world.put('pods', Object.assign(pod, { status: { ...pod.status, ...ipStatus(ip) } }));
  }

  label(pod) {
    pod.metadata.labels[LABEL] ??= 'true';
    return this.#world.put('pods', pod);
  }

  terminate(pod) {
    if (!isLive(pod)) return;
    pod.metadata.deletionTimestamp = this.#world.date;
    this.#world.put('pods', pod);
    this.#world.after(this.get(pod.owner).stopMs, () => this.#world.drop('pods', pod.metadata.uid));
  }
}
