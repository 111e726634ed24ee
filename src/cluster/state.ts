// The ConfigMap that holds what cannot be read from the cluster. docs/reference.md describes the format.
import type { V1ConfigMap } from '@kubernetes/client-node';
import { Readable } from 'node:stream';
import { isDeepStrictEqual } from 'node:util';
import { constants, createGzip, gunzipSync } from 'node:zlib';
import * as v from 'valibot';
import { STATE } from '../names.ts';
import { STATUSES } from '../policy/removals.ts';
import { halved, type State } from '../policy/state.ts';
import type { Api } from './api.ts';
import { read, write } from './objects.ts';
import { stateRef } from './refs.ts';

const VERSION = 1;
const KEY = 'state.json.gz';
/** A ConfigMap holds 1 MiB. */
const MAX_BYTES = 1_000_000;
/** Several times what the largest cluster needs. */
const MAX_INFLATED_BYTES = 32 * 1024 * 1024;
/** Of a list's entries, so many are turned into text at a time. */
const PIECE = 200;

/** Names and addresses only, as they end up in commands, URLs and terminals. */
const word = v.pipe(v.string(), v.regex(/^[\w.:,/-]*$/));
/** Copied, as valibot leaves room for sixteen more in each. */
const words = v.pipe(
  v.array(word),
  v.transform((list) => list.slice()),
);
const time = v.pipe(v.number(), v.minValue(0), v.maxValue(8.64e15));

const SCHEMA = v.object({
  nodes: v.array(v.object({ name: word, ips: words, podCIDRs: word, goneAt: v.optional(time) })),
  runs: v.array(v.tuple([v.string(), words])),
  podCIDRs: v.array(v.tuple([word, word])),
  changes: v.array(v.object({ at: time, node: word, from: words, to: words })),
  removals: v.array(
    v.object({
      ...v.entriesFromList(['uid', 'namespace', 'name', 'node', 'line'], word),
      ...v.entriesFromList(['podIPs', 'nodeIPs', 'peers'], words),
      ...v.entriesFromList(['at', 'boundAt'], time),
      // Kubernetes checks little more of an owner reference than that it is filled in.
      controller: v.optional(v.object(v.entriesFromList(['apiVersion', 'kind', 'name', 'uid'], v.string()))),
      stage: v.number(),
      action: v.picklist(['delete', 'evict']),
      status: v.picklist(STATUSES),
      replacement: v.optional(word),
      backAt: v.optional(time),
    }),
  ),
});

export interface Stored {
  /** Absent where it is missing or cannot be used. */
  state?: State;
  resourceVersion?: string;
  fault?: string;
  /** It belongs to a later release, which must find it whole. */
  readOnly?: boolean;
}

export interface StateStore {
  readState(): Promise<Stored>;
  /** Writes nothing that it has just written. It fails with 404 or 409 where another version has followed this one. */
  writeState(state: State, resourceVersion: string | undefined): Promise<string | undefined>;
}

export function decode({ data, binaryData }: V1ConfigMap): Stored {
  if (Number(data?.version) > VERSION) {
    return { fault: `The ConfigMap ${STATE} was written by a later release`, readOnly: true };
  }
  try {
    const json = gunzipSync(Buffer.from(binaryData?.[KEY] ?? '', 'base64'), {
      maxOutputLength: MAX_INFLATED_BYTES,
    });
    return { state: v.parse(SCHEMA, JSON.parse(json.toString())) };
  } catch {
    return { fault: `The ConfigMap ${STATE} is damaged` };
  }
}

/** In pieces, as one text of several megabytes would hold up reviews and linger in memory. */
function* jsonOf(state: State): Generator<string> {
  for (const [index, [key, list]] of Object.entries<unknown[]>({ ...state }).entries()) {
    yield `${index ? ',' : '{'}"${key}":[`;
    for (let at = 0; at < list.length; at += PIECE)
      yield (at ? ',' : '') + JSON.stringify(list.slice(at, at + PIECE)).slice(1, -1);
    yield ']';
  }
  yield '}';
}

export async function encode(state: State): Promise<V1ConfigMap> {
  const gzipped = Readable.from(jsonOf(state)).pipe(createGzip({ level: constants.Z_BEST_SPEED }));
  const bytes = Buffer.concat((await gzipped.toArray()) as Buffer[]);
  const smaller = bytes.length > MAX_BYTES && halved(state);
  return smaller
    ? encode(smaller)
    : { data: { version: String(VERSION) }, binaryData: { [KEY]: bytes.toString('base64') } };
}

export function stateStore(api: Api, namespace: string): StateStore {
  const ref = stateRef(namespace);
  let last: { content?: V1ConfigMap; resourceVersion?: string } = {};
  return {
    async readState() {
      const stored = await read<V1ConfigMap>(api, ref);
      return stored ? { ...decode(stored), resourceVersion: stored.metadata?.resourceVersion } : {};
    },
    async writeState(state, resourceVersion) {
      const content = await encode(state);
      if (!resourceVersion || !isDeepStrictEqual(last, { content, resourceVersion })) {
        const stored = resourceVersion ? { metadata: { name: STATE, resourceVersion } } : undefined;
        const { metadata } = await write<V1ConfigMap>(api, ref, stored, content, { metadataOnly: true });
        last = { content, resourceVersion: metadata?.resourceVersion };
      }
      return last.resourceVersion;
    },
  };
}
