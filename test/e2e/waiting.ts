import { until } from '../support/until.ts';

/** Passes once a single look shows all the expected fields, and returns that look. Throws if none does. */
export async function eventually(t, what, look, expected) {
  const shown = async () => {
    const seen = await look();
    if (Object.entries(expected).every(([field, value]) => seen[field] === value)) return seen;
    throw new Error(`wanted ${JSON.stringify(expected)}, last saw ${JSON.stringify(seen)}`);
  };
  const seen = await until(what, shown, { seconds: 150, everyMs: 100 });
  t.pass(what);
  return seen;
}

export function stopwatch(t, since) {
  const started = performance.now();
  return (what) =>
    t.comment(`${what}: ${((performance.now() - started) / 1000).toFixed(1)} s after ${since}`);
}
