// Label selectors, node affinity and tolerations, as the scheduler reads them.
import type { V1LabelSelector, V1NodeSelector, V1Taint, V1Toleration } from '@kubernetes/client-node';
import type { Labels, NodeView } from './views.ts';

function meets(labels: Labels, requirement: { key: string; operator: string; values?: string[] }): boolean {
  const { key, operator, values = [] } = requirement;
  const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
  if (operator === 'Gt') return Number(value) > Number(values[0]);
  if (operator === 'Lt') return Number(value) < Number(values[0]);
  const found = value !== undefined && (!operator.endsWith('In') || values.includes(value));
  return found === (operator === 'In' || operator === 'Exists');
}

export const selects = (
  { matchLabels = {}, matchExpressions = [] }: V1LabelSelector,
  labels: Labels,
): boolean =>
  Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
  matchExpressions.every((requirement) => meets(labels, requirement));

export const selectsNode = ({ nodeSelectorTerms }: V1NodeSelector, { name, labels }: NodeView): boolean =>
  nodeSelectorTerms.some(
    ({ matchExpressions = [], matchFields = [] }) =>
      matchExpressions.length + matchFields.length > 0 &&
      selects({ matchExpressions }, labels) &&
      selects({ matchExpressions: matchFields }, { 'metadata.name': name }),
  );

export const tolerates = ({ key, operator, value = '', effect }: V1Toleration, taint: V1Taint): boolean =>
  (!effect || effect === taint.effect) &&
  (!key || key === taint.key) &&
  (operator === 'Exists' || value === (taint.value ?? ''));

/** The first of some `key=value` flags that is among these labels, in any letter case. */
export const labelAmong = (wanted: readonly string[], labels: Labels): string | undefined =>
  wanted.find((pair) => Object.entries(labels).some((label) => label.join('=').toLowerCase() === pair));
