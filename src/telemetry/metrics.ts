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
  readonly refusedReviews = this.#counter(
    'refused_reviews_total',
    'Requests that got an HTTP error.',
    'webhook',
    'code',
  );
  readonly stalePods = this.#gauge('stale_pods', 'Stale pods, as the leader sees them.', 'action', 'reason');
  readonly recoveries = this.#counter('recoveries_total', 'Pods deleted or evicted.', 'action');
  readonly driftToDelete = new Histogram({
    ...this.#named('drift_to_delete_seconds', 'Time from seeing that a pod is stale to removing it.'),
    buckets: [0.05, 0.25, 1, 5, 20, 60, 300, 1800, 7200],
  });
  readonly replacementTime = new Histogram({
    ...this.#named('replacement_seconds', 'Time from removing a pod until its replacement came up.'),
    buckets: [1, 2, 5, 10, 20, 60, 120, 600],
  });
  readonly missingReplacements = this.#gauge(
    'missing_replacements',
    'Removed pods whose replacement has not come up.',
  );
  readonly overdueReplacements = this.#gauge(
    'overdue_replacements',
    'Those that have been missing for two minutes.',
  );
  readonly lastRecoveryTime = this.#gauge(
    'last_recovery_timestamp_seconds',
    'When a replacement last came up.',
  );
  readonly lastRecoveryDuration = this.#gauge(
    'last_recovery_duration_seconds',
    'Time from the removal until that replacement came up.',
  );
  readonly lastAddressChangeTime = this.#gauge(
    'last_node_address_change_timestamp_seconds',
    "When a Node's addresses last changed.",
  );
  readonly flappingNodes = this.#gauge(
    'flapping_nodes',
    'Nodes whose addresses have changed three times in the last hour.',
  );
  readonly addressChanges = this.#counter('node_address_changes_total', "Changes of a Node's addresses.");
  readonly backfilledPods = this.#counter('backfilled_pods_total', 'Running pods that were labelled.');
  readonly recoveryMode = this.#gauge('recovery_mode', '1 for the mode in force.', 'mode');
  readonly apiErrors = this.#counter(
    'api_errors_total',
    'Failed calls to the API server.',
    'verb',
    'resource',
    'code',
  );
  readonly watchSilence = this.#gauge(
    'watch_silence_seconds',
    'Time since a watch was last known to be alive.',
    'resource',
  );
  readonly certificateExpiry = this.#gauge(
    'certificate_expiry_timestamp_seconds',
    'When a certificate expires.',
    'certificate',
  );
  readonly leader = this.#gauge('leader', '1 while this replica holds the Lease.');

  #named<Label extends string>(
    name: string,
    help: string,
    ...labelNames: Label[]
  ): { name: string; help: string; labelNames: Label[]; registers: Registry[] } {
    return { name: `hostdrift_${name}`, help, labelNames, registers: [this.registry] };
  }

  #gauge<Label extends string>(name: string, help: string, ...labelNames: Label[]): Gauge<Label> {
    return new Gauge(this.#named(name, help, ...labelNames));
  }

  #counter<Label extends string>(name: string, help: string, ...labelNames: Label[]): Counter<Label> {
    return new Counter(this.#named(name, help, ...labelNames));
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
