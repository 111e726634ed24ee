import { loadAll } from 'js-yaml';
import { join } from 'node:path';
import { mustRun } from './processes.ts';
import { ROOT, tool } from './tools.ts';

export const CHART = join(ROOT, 'deploy/chart');
export const INSTALL_YAML = join(ROOT, 'deploy/install.yaml');

export const objectsIn = (yaml) => loadAll(yaml).filter(Boolean);

export const policyIn = (version) => `admissionregistration.k8s.io/${version}/MutatingAdmissionPolicy`;

export async function render(values = {}, namespace = 'hostdrift', apiVersions = []) {
  const args = [
    'template',
    'hostdrift',
    CHART,
    '--namespace',
    namespace,
    '--kube-version=1.30.0',
    '--values=-',
    ...apiVersions.map((version) => `--api-versions=${version}`),
  ];
  return mustRun(await tool('helm'), args, { input: JSON.stringify(values) });
}

/** What deploy/install.yaml must hold. Blank lines go, as Helm's versions differ in them. */
export async function renderInstall() {
  const rendered = (await render({ createNamespace: true })).replace(/^(# Source: .*)?\n/gm, '');
  return `# Rendered from deploy/chart by \`npm run manifests\`. Change the chart, not this file.\n${rendered}`;
}
