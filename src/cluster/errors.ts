import type { V1Status } from '@kubernetes/client-node';
import { causeOf } from '../cause.ts';
import { SECOND } from '../durations.ts';

const HINTS: Partial<Record<number, string>> = {
  401: 'the API server does not accept these credentials',
  403: 'permission denied',
};

export class ApiError extends Error {
  readonly verb: string;
  readonly resource: string;
  /** The HTTP status, or 0 where no whole answer came. */
  readonly code: number;
  /** The server's own words, with the causes that it lists. */
  readonly detail: string;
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
    this.retryAfter = (details?.retryAfterSeconds ?? 0) * SECOND;
  }
}

export const hasCode = (error: unknown, ...codes: number[]): error is ApiError =>
  error instanceof ApiError && codes.includes(error.code);

/** For `catch`: these codes are an answer, not a failure. */
export const ignoring =
  (...codes: number[]) =>
  (error: unknown): undefined => {
    if (!hasCode(error, ...codes)) throw error;
  };
