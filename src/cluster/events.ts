import type { Logger } from 'pino';
import { causeOf } from '../cause.ts';
import { NAME } from '../names.ts';
import type { Api } from './api.ts';
import { eventsRef } from './refs.ts';

/** Two for each node of the largest cluster. Beyond that, the log has to do. */
const MAX_QUEUED = 10_000;
const WRITERS = 2;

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

interface Posted {
  involvedObject: Subject;
  notice: Notice;
  at: number;
}

function create(api: Api, { involvedObject, notice, at }: Posted): Promise<unknown> {
  // The API server wants a Node's Events in `default`.
  return api.call('create', eventsRef(involvedObject.namespace ?? 'default'), {
    body: {
      metadata: { generateName: `${NAME}-` },
      involvedObject,
      ...notice,
      source: { component: NAME },
      firstTimestamp: new Date(at),
      lastTimestamp: new Date(at),
      count: 1,
    },
  });
}

/** Writes Events in the background, so that no recovery waits for one. */
export class Events {
  readonly #api: Api;
  readonly #log: Logger;
  /** Data, not promises, as a storm leaves thousands waiting. */
  readonly #queued: Posted[] = [];
  #writers = 0;

  constructor(api: Api, log: Logger) {
    this.#api = api;
    this.#log = log;
  }

  get idle(): boolean {
    return this.#writers === 0;
  }

  post(involvedObject: Subject, notice: Notice): void {
    if (this.#queued.length < MAX_QUEUED) this.#queued.push({ involvedObject, notice, at: Date.now() });
    if (this.#writers < WRITERS) void this.#writeQueued();
  }

  async #writeQueued(): Promise<void> {
    this.#writers++;
    for (let next; (next = this.#queued.shift());)
      await create(this.#api, next).catch((error: unknown) => this.#log.warn(causeOf(error)));
    this.#writers--;
  }
}
