import type { V1ConfigMap } from '@kubernetes/client-node';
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
  preflight: boolean;
  maxDeletesPerSecond: number;
  pacing: (typeof PACINGS)[number];
  /** Only the pods on this node. */
  node?: string;
}

export const concerns = ({ node }: Pick<Rules, 'node'>, name: string): boolean => (node ?? name) === name;

export const DEFAULT_RULES: Rules = {
  recovery: 'enabled',
  // Longer than the 10 s between a kubelet's looks at its addresses, so that one wrong report passes.
  settle: 15_000,
  hold: [],
  first: [],
  excludeNamespaces: [],
  backfill: true,
  preflight: true,
  maxDeletesPerSecond: 50,
  pacing: 'none',
};

/** The data of the switch's ConfigMap; empty where there is none. */
export type SwitchData = Readonly<Record<string, string>>;

/** kubectl stores a file that is not UTF-8 as binary data, and that must not read as no switch at all. */
export const switchDataOf = (map?: V1ConfigMap): SwitchData => ({ ...map?.binaryData, ...map?.data });

/** Undefined where its key or its value is misspelt. */
export function askedBy(data: SwitchData): Mode | undefined {
  const entries = Object.entries(data);
  if (entries.length === 0) return 'enabled';
  const values = entries
    .filter(([key]) => normalized(key) === SWITCH_KEY)
    .map(([, value]) => normalized(value));
  // The emergency stop writes the exact key, and must win over a leftover in another spelling.
  const value = data[SWITCH_KEY] === undefined ? values.join() : normalized(data[SWITCH_KEY]);
  return MODES.find(
    (mode) => value === mode && (mode !== 'enabled' || values.every((other) => other === mode)),
  );
}

/** The stricter of the flag and the switch. One that is misspelt was probably meant to stop deletes. */
export function modeOf(flag: Mode, data: SwitchData): Mode {
  const asked = askedBy(data) ?? 'dry-run';
  return MODES.indexOf(asked) > MODES.indexOf(flag) ? asked : flag;
}
