// Exits 0 where the end-to-end test can run. Elsewhere it says why not, and exits 1.
import { obstacle } from './requirements.ts';

const whyNot = await obstacle();
if (whyNot) {
  console.log(whyNot.replace(/\s+/g, ' '));
  process.exitCode = 1;
}
