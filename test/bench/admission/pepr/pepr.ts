// hostdrift's labelling, for the two kinds of review that the benchmark sends.
import { a, Capability, PeprModule } from 'pepr';
import manifest from './package.json';

const LABEL = 'operator.tigera.io/hostNetworked';

function label(template) {
  if (!template.spec.hostNetwork) return;
  template.metadata.labels = { [LABEL]: 'true', ...template.metadata.labels };
}

const labelling = new Capability({ name: 'labelling', description: manifest.description });
labelling
  .When(a.Pod)
  .IsCreated()
  .Mutate(({ Raw }) => label(Raw));
labelling
  .When(a.DaemonSet)
  .IsUpdated()
  .Mutate(({ Raw }) => label(Raw.spec.template));

const labeller = new PeprModule(manifest, [labelling], { deferStart: true });
// Given only a port, Pepr would listen on every address.
if (process.env.PEPR_MODE !== 'build')
  labeller.start({ host: '127.0.0.1', port: +process.env.PORT } as never);
