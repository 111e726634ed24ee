/** By nearest rank. With no samples it is NaN. */
export const percentile = (values, percent) =>
  values.toSorted((a, b) => a - b)[Math.ceil((values.length * percent) / 100) - 1] ?? NaN;

export const median = (values) => percentile(values, 50);

export const range = (length, from = 0) => Array.from({ length }, (_, index) => from + index);
