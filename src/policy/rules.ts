import { SWITCH_KEY } from '../names.ts';
import { normalized } from './annotations.ts';

/** From the most to the least permissive. */
export const MODES = ['enabled', 'dry-run', 'disabled'] as const;
export type Mode = (typeof MODES)[number];

export const PACINGS = ['none', 'workload'] as const;

/** What the flags say about recovery. */
export interface Rules {
  recovery: Mode;
  /** Milliseconds. */
  settle: number;
  /** Labels, as `key=value` in lower case. */
  hold: readonly string[];
  first: readonly string[];
  excludeNamespaces: readonly string[];
  backfill: boolean;
  maxDeletesPerSecond: number;
  pacing: (typeof PACINGS)[number];
}

export const DEFAULT_RULES: Rules = {
  recovery: 'enabled',
  // Longer than the 10 s between a kubelet's looks at its addresses, so that one wrong report passes.
  settle: 15_000,
  hold: [],
  first: [],
  excludeNamespaces: [],
  backfill: true,
  maxDeletesPerSecond: 50,
  pacing: 'none',
};

/** The data of the switch's ConfigMap; empty where there is none. */
export type SwitchData = Readonly<Record<string, string>>;

/** The stricter of the flag and the switch. A misspelt key or value was probably meant to stop deletes. */
export function modeOf(flag: Mode, data: SwitchData): Mode {
  const entries = Object.entries(data);
  const asked = entries
    .filter(([key]) => normalized(key) === SWITCH_KEY)
    .map(([, value]) => MODES.find((mode) => mode === normalized(value)) ?? 'dry-run');
  if (entries.length > 0 && asked.length === 0) asked.push('dry-run');
  return MODES.findLast((mode) => mode === flag || asked.includes(mode)) ?? flag;
}
