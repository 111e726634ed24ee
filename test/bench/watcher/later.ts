// A canary waits for the state to be written, and after a storm that is as large as it gets.
import { decode, encode } from '../../../src/cluster/state.ts';
import { DAY } from '../../../src/durations.ts';
import { STATE } from '../../support/hostdrift.ts';
import { startHostdrift } from '../server.ts';
import { soak } from './soak.ts';

const aged = (entry) => ({ ...entry, at: entry.at - DAY, backAt: entry.backAt && entry.backAt - DAY });

/** Dates the history back, as a node that has just lost its pods has to wait before it loses more. */
export async function dayLater({ plane, fleet }, minutes) {
  const stored = await plane.api.get(STATE);
  const { changes, removals, ...rest } = decode(stored).state;
  const content = await encode({ ...rest, changes: changes.map(aged), removals: removals.map(aged) });
  await plane.api.replace({ ...stored, ...content });

  const server = await startHostdrift(plane);
  const replacements = fleet.replaceRemovedBy(server);
  await server.logged(/^Watching/, { seconds: 120 });
  const result = await soak({ plane, fleet, server }, fleet.nodes, minutes);
  await server.stop('SIGTERM');
  await Promise.all(replacements);
  return { ...result, stateBytes: Buffer.byteLength(content.binaryData['state.json.gz'], 'base64') };
}
