import fc from 'fast-check';
import jsonPatch from 'fast-json-patch';
import { deepStrictEqual, equal } from 'node:assert';
import t from 'tap';
import { mutate } from '../../src/admission/mutate.ts';
import { requestOf } from '../../src/admission/review.ts';
import { validate } from '../../src/admission/validate.ts';
import { LABEL, pod } from '../support/objects.ts';
import { review } from '../support/reviews.ts';
import { CASES, KINDS, labelOf, templateOf } from './labelling-table.ts';

const changeFor = (...args) => mutate(requestOf(review(...args)));
const applied = (object, operation) =>
  jsonPatch.applyPatch(structuredClone(object), operation ? [operation] : [], true).newDocument;

function withoutLabel(object) {
  const copy = structuredClone(object);
  const template = templateOf(copy);
  template.metadata = { ...template.metadata, labels: { ...template.metadata?.labels, [LABEL]: undefined } };
  return copy;
}

t.test('the labelling table', async (t) => {
  for (const { name, stored, sent, label, changes } of CASES) {
    const operation = changeFor(sent, stored);
    const result = applied(sent, operation);
    t.strictSame(
      [labelOf(result), !!operation, withoutLabel(result)],
      [label, changes, withoutLabel(sent)],
      name,
    );
  }
});

t.test('what is not a pod or a workload is left alone', async (t) => {
  const object = pod('default', 'a');
  const rows = {
    'a subresource': { subResource: 'status' },
    'a delete': { operation: 'DELETE' },
    'an unknown kind': { kind: { group: '', kind: 'Service' } },
    'a custom kind with a known name': { kind: { group: 'example.com', kind: 'Pod' } },
    'a kind named like an inherited property': { kind: { group: '', kind: 'constructor' } },
    'no kind': { kind: undefined },
    'no object': { object: null },
    'no spec': { object: {} },
    'hostNetwork as text': { object: { spec: { hostNetwork: 'true' } } },
  };
  t.ok(changeFor(object), 'the plain pod is changed');
  for (const [name, extra] of Object.entries(rows))
    t.equal(changeFor(object, undefined, extra), undefined, name);
});

t.test('for any shape, the patch applies, and a second pass changes nothing', async (t) => {
  const junk = fc.jsonValue({ maxDepth: 1 });
  const mostly = (fields) =>
    fc.oneof({ weight: 6, arbitrary: fc.record(fields, { requiredKeys: [] }) }, junk);
  const template = {
    metadata: mostly({
      labels: mostly({ [LABEL]: fc.constantFrom('true', 'false') }),
      annotations: junk,
      ownerReferences: junk,
    }),
    spec: mostly({ hostNetwork: fc.constantFrom(true, true, false) }),
  };
  const spec = { template: mostly(template), selector: junk };
  const object = mostly({
    ...template,
    template: mostly(template),
    spec: fc.oneof(template.spec, mostly({ ...spec, jobTemplate: mostly({ spec: mostly(spec) }) })),
  });
  let patched = 0;
  fc.assert(
    fc.property(fc.constantFrom(...KINDS), object, fc.option(object), (kind, ...objects) => {
      const [sent, stored] = JSON.parse(JSON.stringify(objects));
      const request = (object) => requestOf(review({ kind }, stored, { object }));
      const operation = mutate(request(sent));
      equal(Array.isArray(validate(request(sent)).warnings), true);
      if (!operation) return;
      patched++;
      deepStrictEqual(mutate(request(applied(sent, operation))), undefined);
    }),
    { seed: 1, numRuns: 5000 },
  );
  t.ok(patched > 100, `${patched} of the objects were patched`);
});
