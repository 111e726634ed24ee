// What a plan is made from.
import type { BudgetsByNamespace } from './budgets.ts';
import type { ControllerObject } from './controllers.ts';
import type { Removal } from './removals.ts';
import type { Rules } from './rules.ts';
import type { NodeView, PodView } from './views.ts';

export interface Workload {
  /** By UID. */
  pods: ReadonlyMap<string, PodView>;
  /** Oldest first. */
  removals: readonly Removal[];
  /** Null where it is gone or being deleted; undefined where it cannot be read. */
  controller?: ControllerObject | null;
  /** What the API server said against a dry run of a replacement. */
  refusal?: string;
  /** When the removal of a pod last failed, by its UID. */
  failedAt?: ReadonlyMap<string, number>;
}

export interface Situation {
  /** By the API server's clock. */
  now: number;
  rules: Rules;
  nodes: ReadonlyMap<string, NodeView>;
  optedOutNamespaces: ReadonlySet<string>;
  budgets: BudgetsByNamespace;
  isOwn: (pod: PodView) => boolean;
  /** Answer as if every wait had passed. */
  settled?: boolean;
  /** Whether other pods go before hostdrift's own, or before those that `--first` does not match. */
  othersGoBefore?: (whom: 'own' | 'rest') => boolean;
}
