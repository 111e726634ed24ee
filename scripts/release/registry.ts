const HOST = /^(localhost|[a-z\d-]+(\.[a-z\d-]+)+|[a-z\d-]+(?=:))(:\d+)?$/;
// From the OCI distribution specification.
const PATH_PART = /^[a-z\d]+((\.|__?|-+)[a-z\d]+)*$/;

/** Takes a registry as people type it. Names in one are lower-case, which GitHub's owners need not be. */
export function parseRegistry(typed) {
  const registry = typed
    .trim()
    .toLowerCase()
    .replace(/^(https|oci|docker):\/\//, '')
    .replace(/\/+$/, '');
  const [host, ...path] = registry.split('/');
  const refuse = (why) => {
    throw new Error(`cannot release to "${typed}": ${why}`);
  };

  if (registry.includes('://')) refuse('the registry must serve HTTPS');
  if (!HOST.test(host)) refuse("start with the registry's host, as in ghcr.io/you");
  if (!path.every((part) => PATH_PART.test(part))) {
    refuse('give a host and a path without a tag or digest, as in ghcr.io/you');
  }
  if (/(^|\.)docker\.io$/.test(host)) refuse('Docker Hub has no nested names, such as charts/hostdrift');
  if (host === 'ghcr.io' && path.length === 0) refuse('add the owner, as in ghcr.io/you');
  return registry;
}
