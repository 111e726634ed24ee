export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** 1, 2, 4 and 8 s, then 10 s: the longest that hostdrift lags behind an API server or a budget that is back. */
export const backoff = (failures: number): number => Math.min(2 ** (failures - 1), 10) * SECOND;
