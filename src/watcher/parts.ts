import type { Clock } from '../clock.ts';
import type { Cluster } from '../cluster/workloads.ts';
import type { Mode, Rules } from '../policy/rules.ts';
import type { PodView } from '../policy/views.ts';
import type { Cache } from './cache.ts';
import type { Memory } from './memory.ts';
import type { Reporter } from './reporter.ts';

/** What the watcher's pieces work with. */
export interface Parts {
  cluster: Cluster;
  /** The API server's. */
  clock: Clock;
  rules: Rules;
  reporter: Reporter;
  isOwn: (pod: PodView) => boolean;
  cache: Cache;
  memory: Memory;
  mode: () => Mode;
  /** This process leads, has seen the whole cluster, and has read the state. */
  inCharge: () => boolean;
}
