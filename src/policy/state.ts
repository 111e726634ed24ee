// What hostdrift remembers, and how much of it.
import { DAY } from '../durations.ts';
import { groupBy } from '../group-by.ts';
import { isUnclosed, type Removal } from './removals.ts';
import { workloadOf } from './views.ts';

export interface KnownNode {
  name: string;
  /** The last that it had, as are the podCIDRs. */
  ips: readonly string[];
  podCIDRs: string;
  goneAt?: number;
}

export interface AddressChange {
  at: number;
  node: string;
  from: readonly string[];
  to: readonly string[];
}

export interface State {
  nodes: KnownNode[];
  /** The containers that run under IPs which their node has lost, by the ID of the run. */
  runs: [string, readonly string[]][];
  /** The podCIDRs that a pod started under, by its UID, where its node has others and the pod minds. */
  podCIDRs: [string, string][];
  /** Oldest first, as are the removals. */
  changes: AddressChange[];
  removals: Removal[];
}

/** A node flaps from this many changes in an hour. */
export const FLAPPING_FROM = 3;
export const HISTORY_LASTS = 30 * DAY;
/** Of changes, and of removals. A canary waits for the state to be written, so that must stay quick. */
export const HISTORY_LENGTH = 5000;
/** No more than these can decide a workload's next removal. */
const OPEN_KEPT = 3;

/** The newest history, and each workload's latest removals that are not closed. */
export function trimmed(state: State, length: number): State {
  const unclosed = state.removals.filter(isUnclosed);
  const kept = new Set([...groupBy(unclosed, workloadOf).values()].flatMap((own) => own.slice(-OPEN_KEPT)));
  const isNewest = (index: number, list: unknown[]): boolean => index >= list.length - length;
  return {
    ...state,
    changes: state.changes.filter((_, index, list) => isNewest(index, list)),
    removals: state.removals
      .filter((removal, index, list) => kept.has(removal) || isNewest(index, list))
      .map((removal) =>
        removal.status === 'closed' && removal.peers[0] ? { ...removal, peers: [] } : removal,
      ),
  };
}

/** With half the history, or nothing where no more can be left out. */
export function halved(state: State): State | undefined {
  const sizeOf = ({ changes, removals }: State): number => changes.length + removals.length;
  for (let length = sizeOf(state); length > 0;) {
    const smaller = trimmed(state, (length >>= 1));
    if (sizeOf(smaller) < sizeOf(state)) return smaller;
  }
  return undefined;
}
