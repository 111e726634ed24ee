import { apiVersionOf } from './client.ts';

export function review(object, oldObject, extra = {}) {
  const group = apiVersionOf(object.kind).replace(/\/?v1$/, '');
  const request = {
    uid: 'review-uid',
    kind: { group, version: 'v1', kind: object.kind },
    operation: oldObject ? 'UPDATE' : 'CREATE',
    object,
    oldObject: oldObject ?? null,
    ...extra,
  };
  return { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request };
}
