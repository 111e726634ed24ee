import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { hostname } from 'node:os';
import { pino } from 'pino';
import { admissionApp } from './admission/routes.ts';
import { causeOf, failure } from './cause.ts';
import { sleep, systemClock as clock } from './clock.ts';
import { Api } from './cluster/api.ts';
import { Events } from './cluster/events.ts';
import { serverClock, type Source } from './cluster/follow.ts';
import { fromFiles, fromPod, type Target } from './cluster/kubeconfig.ts';
import { Lease } from './cluster/lease.ts';
import { gentlePaging } from './cluster/paging.ts';
import { leaseRef } from './cluster/refs.ts';
import { trustStore } from './cluster/trust.ts';
import { workloads } from './cluster/workloads.ts';
import { SECOND } from './durations.ts';
import type { ServeFlags } from './flags.ts';
import { NAME } from './names.ts';
import { isHostdrift } from './policy/views.ts';
import { gaugeWatcher, gaugeWatches } from './telemetry/gauges.ts';
import { healthApp } from './telemetry/health.ts';
import { Metrics } from './telemetry/metrics.ts';
import { readKeyPair, reloadKeyPair } from './tls/files.ts';
import { keepCertificates } from './tls/keeper.ts';
import { certificateSlot } from './tls/slot.ts';
import { Reporter } from './watcher/reporter.ts';
import { startWatcher, type Watcher } from './watcher/watcher.ts';

/** For the removal of this pod's endpoint to reach every API server and kube-proxy. */
const DRAIN = 5 * SECOND;
/** The API server waits no longer for a review. */
const LAST_ANSWERS = 2 * SECOND;

/** Never `~/.kube/config` or `$KUBECONFIG`: a command that deletes pods should not guess its cluster. */
function targetOf({ kubeconfig, context }: ServeFlags): Target {
  const target = kubeconfig ? fromFiles([kubeconfig], context) : context ? undefined : fromPod();
  if (!target)
    throw new Error('no cluster to serve: pass --kubeconfig, or run in a pod with a ServiceAccount');
  return target;
}

/** Node's own `listen` takes no host to mean all addresses of both families. Fastify's takes it to mean localhost. */
async function listen(
  app: { server: Server; ready(): PromiseLike<unknown> },
  port: number,
  host?: string,
): Promise<number> {
  await app.ready();
  await once(app.server.listen({ port, host }), 'listening').catch((error: unknown) => {
    throw failure(`cannot listen on port ${port}`, error);
  });
  return (app.server.address() as AddressInfo).port;
}

/** Resolves when the server has shut down. */
export async function serve(flags: ServeFlags): Promise<void> {
  const signalled = new Promise<NodeJS.Signals>((resolve) =>
    process.on('SIGTERM', resolve).once('SIGINT', resolve),
  );
  const target = targetOf(flags);
  const files = flags.certDir && { folder: flags.certDir, first: await readKeyPair(flags.certDir) };
  const namespace = flags.namespace ?? target.ownNamespace ?? NAME;
  const { POD_NAME: podName, POD_UID: podUID } = process.env;
  const log = pino({
    level: flags.logLevel,
    base: null,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
  });
  const metrics = new Metrics();

  let draining = false;
  const admission = admissionApp(log, metrics, () => draining);
  const certificate = certificateSlot(admission.server, log, metrics);
  const health = healthApp(metrics, () =>
    draining ? 'shutting down' : certificate.filled() ? undefined : 'no certificate yet',
  );
  const port = await listen(admission, flags.port, flags.host);
  const healthPort = await listen(health, flags.healthPort, flags.host);
  log.info({ port, healthPort, namespace, mode: flags.recovery }, 'Listening.');

  const api = new Api(target, ({ verb, resource, code }) => {
    if (code !== 404 && code !== 409) metrics.apiErrors.inc({ verb, resource, code });
  });
  const watches = gaugeWatches(metrics, clock);
  const source: Source = {
    api,
    clock,
    paging: gentlePaging(clock),
    onAlive: watches.onAlive,
    onFailure: (error) => log.warn(causeOf(error)),
  };
  const keeping = { clock, log, use: certificate.use };
  if (files) void reloadKeyPair({ ...keeping, folder: files.folder }, files.first);
  else void keepCertificates({ ...keeping, store: trustStore(source, namespace), namespace });

  // A restarted container keeps its pod's identity, so it need not wait for its own Lease to run out.
  const identity = `${podName ?? hostname()}_${podUID ?? randomUUID()}`;
  const upToDate = (): boolean => watcher.inCharge() && watcher.saver.upToDate && watches.isAlive('nodes');
  const lease = new Lease({ api, clock, log, ref: leaseRef(namespace), identity, upToDate });
  const reporter = new Reporter(log, new Events(api, log), metrics);
  const watcher: Watcher = startWatcher({
    cluster: workloads(source, namespace, reporter.forbidden),
    clock: serverClock(source),
    rules: flags,
    reporter,
    leading: lease.leading,
    labelsPods: true,
    isOwn: (pod) => pod.uid === podUID || isHostdrift(pod, namespace),
  });
  gaugeWatcher(metrics, watcher, lease.leading);
  void lease.run(() => void watcher.takeOver(lease.watchedUntil));

  const signal = await signalled;
  draining = true;
  log.info({ signal }, 'Shutting down.');
  // The next leader reads the state as soon as the Lease is free.
  const saved = watcher.inCharge() && watcher.saver.saveLast().catch(() => undefined);
  const released = Promise.race([saved, sleep(clock, LAST_ANSWERS)]).then(() => lease.release());
  await Promise.all([released, sleep(clock, signal === 'SIGTERM' ? DRAIN : 0)]);
  await Promise.race([once(admission.server.close(), 'close'), sleep(clock, LAST_ANSWERS)]);
}
