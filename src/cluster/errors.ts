import type { V1Status } from '@kubernetes/client-node';
import { causeOf } from '../cause.ts';
import { MINUTE, SECOND } from '../durations.ts';

const HINTS: Partial<Record<number, string>> = {
  401: 'the API server does not accept these credentials',
  403: 'permission denied',
};

/** The API server asks for seconds. A proxy that asks for a day must not stop recovery for that long. */
const LONGEST_WAIT = 5 * MINUTE;

export class ApiError extends Error {
  readonly verb: string;
  readonly resource: string;
  /** The HTTP status, or 0 where no whole answer came. */
  readonly code: number;
  /** The server's own words, with the causes that it lists. */
  readonly detail: string;
  /** The milliseconds that the server asks to be left alone, or 0. */
  readonly retryAfter: number;

  constructor(verb: string, resource: string, { code = 0, message, details }: V1Status) {
    // The causes of an invalid object repeat the message, and can quote its values.
    const causes = code === 429 ? (details?.causes ?? []).map((cause) => cause.message) : [];
    const detail = causeOf([message ?? `HTTP ${code}`, ...causes].join(' '));
    super(`cannot ${verb} ${resource}: ${HINTS[code] ? `${HINTS[code]}: ` : ''}${detail}`);
    this.verb = verb;
    this.resource = resource;
    this.code = code;
    this.detail = detail;
    this.retryAfter = Math.min(Math.max(details?.retryAfterSeconds ?? 0, 0) * SECOND, LONGEST_WAIT);
  }
}

export const hasCode = (error: unknown, ...codes: number[]): error is ApiError =>
  error instanceof ApiError && codes.includes(error.code);

/** How long to wait after an error: as long as planned, or as the server asks if that is longer. */
export const pauseAfter = (error: unknown, planned: number): number =>
  Math.max(planned, error instanceof ApiError ? error.retryAfter : 0);

/** For `catch`: these codes are an answer, not a failure. */
export const ignoring =
  (...codes: number[]) =>
  (error: unknown): undefined => {
    if (!hasCode(error, ...codes)) throw error;
  };
