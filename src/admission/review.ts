// The shape of an AdmissionReview. Anyone can post one, so nothing in it is trusted to have its proper type.

export type Json = Readonly<Record<string, unknown>>;

export const asObject = (value: unknown): Json | undefined =>
  typeof value === 'object' && value !== null && !Array.isArray(value) ? (value as Json) : undefined;

export const asList = (value: unknown): readonly unknown[] => (Array.isArray(value) ? value : []);

export function valueAt(root: unknown, path: readonly string[]): unknown {
  let value = root;
  for (const key of path) value = asObject(value)?.[key];
  return value;
}

export interface ReviewRequest {
  uid: string;
  operation: unknown;
  /** `group/Kind`, or empty for a subresource. */
  kind: string;
  /** Absent for a kind that holds no pod. */
  templatePath: readonly string[] | undefined;
  object: unknown;
  oldObject: unknown;
}

/** A request that is no review, or that cannot be taken on. Its message never quotes the body. */
export class Refusal extends Error {
  readonly statusCode: number;

  constructor(statusCode: number, message: string) {
    super(message);
    this.statusCode = statusCode;
  }
}

export const REVIEW_VERSION = 'admission.k8s.io/v1';

export function requestOf(body: unknown): ReviewRequest {
  const review = asObject(body);
  if (review?.kind !== 'AdmissionReview' || review.apiVersion !== REVIEW_VERSION) {
    throw new Refusal(400, `the body is not an AdmissionReview of ${REVIEW_VERSION}`);
  }
  const { uid, operation, kind: type, subResource, object, oldObject } = asObject(review.request) ?? {};
  if (typeof uid !== 'string' || !uid) throw new Refusal(400, 'the AdmissionReview has no request.uid');
  const { group = '', kind } = asObject(type) ?? {};
  const named = typeof group === 'string' && typeof kind === 'string' && !subResource;
  const name = named ? `${group}/${kind}` : '';
  return { uid, operation, kind: name, templatePath: TEMPLATE_PATHS.get(name), object, oldObject };
}

const IN_SPEC = ['spec', 'template'];

/** Where each kind keeps its pod template. A Pod is its own. */
const TEMPLATE_PATHS: ReadonlyMap<string, readonly string[]> = new Map([
  ['/Pod', []],
  ['/PodTemplate', ['template']],
  ['/ReplicationController', IN_SPEC],
  ['apps/ReplicaSet', IN_SPEC],
  ['apps/Deployment', IN_SPEC],
  ['apps/DaemonSet', IN_SPEC],
  ['apps/StatefulSet', IN_SPEC],
  ['batch/Job', IN_SPEC],
  ['batch/CronJob', ['spec', 'jobTemplate', ...IN_SPEC]],
]);

export const hasController = (object: unknown): boolean =>
  asList(valueAt(object, ['metadata', 'ownerReferences'])).some(
    (owner) => asObject(owner)?.controller === true,
  );

export const isHostNetworked = (template: unknown): boolean =>
  valueAt(template, ['spec', 'hostNetwork']) === true;
