function callOf({ verb, objectRef = {}, responseStatus, requestReceivedTimestamp: received }) {
  const { resource, subresource, name } = objectRef;
  return {
    what: `${verb} ${[resource, subresource].filter(Boolean).join('/')}`,
    name,
    done: responseStatus?.code < 300,
    // Date would drop the microseconds.
    at: Date.parse(`${received.slice(0, 19)}Z`) + Number(received.slice(19, -1)) * 1000,
  };
}

/** Empties the audit log, so that each phase reads only its own calls, in the order that they arrived. */
export function auditFromNow(plane) {
  plane.file('audit.log', '');
  return (...kinds) =>
    plane
      .audit()
      .map(callOf)
      .filter(({ what, done }) => done && kinds.includes(what))
      .sort((a, b) => a.at - b.at);
}

export const REMOVALS = ['delete pods', 'create pods/eviction'];

export const between = (calls, from, to) => calls.filter(({ at }) => at >= from && at <= to);
