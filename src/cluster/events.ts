import pLimit from 'p-limit';
import type { Logger } from 'pino';
import { causeOf } from '../cause.ts';
import { NAME } from '../names.ts';
import type { Api } from './api.ts';
import { eventsRef } from './refs.ts';

/** Two for each node of the largest cluster. Beyond that, the log has to do. */
const MAX_QUEUED = 10_000;

export interface Subject {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
  uid: string;
}

export interface Notice {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
}

/** Writes Events in the background, so that no recovery waits for one. */
export class Events {
  readonly #api: Api;
  readonly #log: Logger;
  readonly #queue = pLimit(2);

  constructor(api: Api, log: Logger) {
    this.#api = api;
    this.#log = log;
  }

  get idle(): boolean {
    return this.#queue.activeCount + this.#queue.pendingCount === 0;
  }

  post(involvedObject: Subject, notice: Notice): void {
    if (this.#queue.pendingCount >= MAX_QUEUED) return;
    const at = new Date();
    const create = (): Promise<unknown> =>
      // The API server wants a Node's Events in `default`.
      this.#api.call('create', eventsRef(involvedObject.namespace ?? 'default'), {
        body: {
          metadata: { generateName: `${NAME}-` },
          involvedObject,
          ...notice,
          source: { component: NAME },
          firstTimestamp: at,
          lastTimestamp: at,
          count: 1,
        },
      });
    this.#queue(create).catch((error: unknown) => this.#log.warn(causeOf(error)));
  }
}
