// Every label takes its values from a fixed set, never from a user's object.
import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import { SECOND } from '../durations.ts';

export class Metrics {
  readonly registry = new Registry();
  readonly #collectors: (() => void)[] = [];

  readonly #reviews = new Histogram({
    ...this.#named('review_duration_seconds', 'Time to parse and answer a review.', 'webhook', 'result'),
    buckets: [0.0001, 0.0005, 0.002, 0.01, 0.05, 0.25, 1],
  });
  readonly refusedReviews = new Counter(
    this.#named('refused_reviews_total', 'Requests that got an HTTP error.', 'webhook', 'code'),
  );
  readonly stalePods = new Gauge(
    this.#named('stale_pods', 'Stale pods, as the leader sees them.', 'action', 'reason'),
  );
  readonly recoveries = new Counter(this.#named('recoveries_total', 'Pods deleted or evicted.', 'action'));
  readonly driftToDelete = new Histogram({
    ...this.#named('drift_to_delete_seconds', 'Time from seeing that a pod is stale to removing it.'),
    buckets: [0.05, 0.25, 1, 5, 20, 60, 300, 1800, 7200],
  });
  readonly backfilledPods = new Counter(
    this.#named('backfilled_pods_total', 'Running pods that were labelled.'),
  );
  readonly recoveryMode = new Gauge(this.#named('recovery_mode', '1 for the mode in force.', 'mode'));
  readonly apiErrors = new Counter(
    this.#named('api_errors_total', 'Failed calls to the API server.', 'verb', 'resource', 'code'),
  );
  readonly watchSilence = new Gauge(
    this.#named('watch_silence_seconds', 'Time since a watch was last known to be alive.', 'resource'),
  );
  readonly certificateExpiry = new Gauge(
    this.#named('certificate_expiry_timestamp_seconds', 'When a certificate expires.', 'certificate'),
  );
  readonly leader = new Gauge(this.#named('leader', '1 while this replica holds the Lease.'));

  #named<Label extends string>(
    name: string,
    help: string,
    ...labelNames: Label[]
  ): { name: string; help: string; labelNames: Label[]; registers: Registry[] } {
    return { name: `hostdrift_${name}`, help, labelNames, registers: [this.registry] };
  }

  reviewed(webhook: string, result: string, ms: number): void {
    this.#reviews.observe({ webhook, result }, ms / SECOND);
  }

  /** For gauges that are worked out only when somebody asks. */
  onScrape(collect: () => void): void {
    this.#collectors.push(collect);
  }

  scrape(): Promise<string> {
    for (const collect of this.#collectors) collect();
    return this.registry.metrics();
  }
}
