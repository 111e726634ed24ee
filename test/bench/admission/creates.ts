// The time that hostdrift adds to a create, as a client of the API server sees it.
import { LABEL, pod } from '../../support/objects.ts';
import { agentSpec, NAMESPACE } from '../objects.ts';
import { range } from '../statistics.ts';

export const CREATES = 300;
/** The webhooks leave hostdrift's own namespace out, so creates with and without them can take turns. */
const UNHOOKED = 'hostdrift';

export async function timeCreates(plane, hostNetwork) {
  async function create(namespace, index) {
    const object = pod(namespace, `timed-${hostNetwork}-${index}`, { ...agentSpec(), hostNetwork });
    const started = performance.now();
    const { metadata } = await plane.api.create(object);
    const ms = performance.now() - started;
    if (!!metadata.labels?.[LABEL] !== (hostNetwork && namespace !== UNHOOKED))
      throw new Error(`pod ${namespace}/${metadata.name} is labelled wrongly`);
    return ms;
  }

  await plane.namespace(UNHOOKED);
  const [hooked, unhooked] = [[], []];
  for (const index of range(CREATES)) {
    hooked.push(await create(NAMESPACE, index));
    unhooked.push(await create(UNHOOKED, index));
  }
  return { hooked, unhooked };
}
