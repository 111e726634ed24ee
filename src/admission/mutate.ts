// The match conditions in deploy/chart/templates/_conditions.tpl say the same in CEL, so that an object that
// needs no change causes no call. test/cluster/labelling.test.ts holds both to one table.
import { LABEL } from '../names.ts';
import { asList, asObject, hasController, isHostNetworked, type ReviewRequest, valueAt } from './review.ts';

export type PatchOperation = { op: 'add'; path: string; value: unknown } | { op: 'remove'; path: string };

const LABEL_POINTER = `/metadata/labels/${LABEL.replace('/', '~1')}`;

const labelOf = (template: unknown): unknown => valueAt(template, ['metadata', 'labels', LABEL]);

/** A patch that does not apply rejects the user's request, even under `failurePolicy: Ignore`. */
function addLabel(template: unknown, pointer: string): PatchOperation {
  const metadata = asObject(valueAt(template, ['metadata']));
  const labels = { [LABEL]: 'true' };
  if (!metadata) return { op: 'add', path: `${pointer}/metadata`, value: { labels } };
  if (!asObject(metadata.labels)) return { op: 'add', path: `${pointer}/metadata/labels`, value: labels };
  return { op: 'add', path: pointer + LABEL_POINTER, value: 'true' };
}

function selectorNeedsLabel(selector: unknown): boolean {
  // A ReplicationController's selector is a plain map.
  const { [LABEL]: plain, matchLabels, matchExpressions } = asObject(selector) ?? {};
  const requiresLabel = (expression: unknown): boolean => {
    const { key, operator } = asObject(expression) ?? {};
    return key === LABEL && (operator === 'In' || operator === 'Exists');
  };
  return (
    (plain ?? valueAt(matchLabels, [LABEL])) !== undefined || asList(matchExpressions).some(requiresLabel)
  );
}

/** The one change that an object needs, if any. */
export function mutate(request: ReviewRequest): PatchOperation | undefined {
  const { kind, templatePath: path, operation, object, oldObject } = request;
  if (!path) return undefined;
  // A Deployment that finds its ReplicaSet changed disowns it, and creates new ones without end.
  if ((kind === 'apps/ReplicaSet' || kind === '/ReplicationController') && hasController(object))
    return undefined;

  const template = valueAt(object, path);
  const stored = operation === 'UPDATE' && kind !== '/Pod' ? valueAt(oldObject, path) : undefined;
  const pointer = path.map((key) => `/${key}`).join('');

  if (isHostNetworked(template)) {
    // Any other UPDATE is left alone: a template that gains the label rolls its pods, now or on `rollout undo`.
    const due = stored ? labelOf(stored) === 'true' || !isHostNetworked(stored) : operation === 'CREATE';
    return due && labelOf(template) === undefined ? addLabel(template, pointer) : undefined;
  }
  const leftBehind = isHostNetworked(stored) && labelOf(template) === 'true';
  if (!leftBehind || selectorNeedsLabel(valueAt(object, [...path.slice(0, -1), 'selector'])))
    return undefined;
  return { op: 'remove', path: pointer + LABEL_POINTER };
}
