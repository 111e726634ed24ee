import t from 'tap';
import { requestOf } from '../../src/admission/review.ts';
import { validate } from '../../src/admission/validate.ts';
import { pod } from '../support/objects.ts';
import { review } from '../support/reviews.ts';
import { CASES } from './validation-table.ts';

t.test('the validation table', async (t) => {
  for (const { name, stored, sent, denial = /^$/, warning = /^$/ } of CASES) {
    const verdict = validate(requestOf(review(sent, stored)));
    t.match([verdict.denial ?? '', verdict.warnings.join()], [denial, warning], name);
  }
});

t.test('an answer stays small', async (t) => {
  const annotations = Object.fromEntries(
    Array.from({ length: 5000 }, (_, n) => [`hostdrift/${n}`, 'x'.repeat(500)]),
  );
  const { denial } = validate(requestOf(review(pod('default', 'a', {}, { annotations }))));
  t.ok(denial.length < 2000);
});
