// npm run bench [-- outage | kubelet | admission | watcher] [options]
import { cpus, totalmem } from 'node:os';
import { parseArgs } from 'node:util';
import { causeOf } from '../../src/cause.ts';
import { mustRun } from '../support/processes.ts';
import { tool } from '../support/tools.ts';
import { benchAdmission } from './admission/section.ts';
import { benchKubelet } from './outage/kubelet.ts';
import { benchOutage } from './outage/section.ts';
import { printTable } from './report.ts';
import { benchWatcher } from './watcher/section.ts';

const SECTIONS = {
  outage: benchOutage,
  kubelet: benchKubelet,
  admission: benchAdmission,
  watcher: benchWatcher,
};

const OPTIONS = {
  rounds: { type: 'string', default: '5' },
  'round-seconds': { type: 'string', default: '3' },
  fleet: { type: 'string', default: '500' },
  nodes: { type: 'string', default: '500,5000' },
  'other-pods': { type: 'string', default: '0' },
  'soak-minutes': { type: 'string', default: '10' },
};

/** With fewer, a storm would stand idle for the nodes whose wait has doubled, and its rate would mean nothing. */
const LEAST_NODES = 300;

const USAGE = [
  `npm run bench -- [${Object.keys(SECTIONS).join(' | ')}]`,
  ...Object.entries(OPTIONS).map(([name, option]) => `[--${name}=${option.default}]`),
].join(' ');

function readArguments() {
  const { values, positionals } = parseArgs({ options: OPTIONS, allowPositionals: true });
  const atLeast = (least, name, text = values[name]) => {
    if (Number(text) >= least && Number.isFinite(Number(text))) return Number(text);
    throw new Error(`--${name} takes a number of at least ${least}`);
  };
  if (!positionals.every((name) => Object.hasOwn(SECTIONS, name))) throw new Error(`usage: ${USAGE}`);
  return {
    sections: positionals.length > 0 ? positionals : Object.keys(SECTIONS),
    rounds: Math.round(atLeast(1, 'rounds')),
    roundSeconds: Math.round(atLeast(1, 'round-seconds')),
    nodeCounts: values.nodes
      .split(',')
      .map((text) => Math.round(atLeast(LEAST_NODES, 'nodes', text)))
      .sort((a, b) => a - b),
    fleet: Math.round(atLeast(3, 'fleet')),
    otherPods: Math.round(atLeast(0, 'other-pods')),
    soakMinutes: atLeast(0.5, 'soak-minutes'),
  };
}

async function printMachine() {
  const versionOf = async (name) => /\d+\.\d+\.\d+/.exec(await mustRun(await tool(name), ['--version']))[0];
  printTable('Machine', [
    ['Processor', 'Memory', 'Node', 'Kubernetes', 'etcd'],
    [
      `${cpus().length} cores of ${cpus()[0].model.trim()}`,
      `${Math.round(totalmem() / 2 ** 30)} GiB`,
      process.versions.node,
      await versionOf('kube-apiserver'),
      await versionOf('etcd'),
    ],
  ]);
}

try {
  const { sections, ...options } = readArguments();
  if (process.platform !== 'linux') throw new Error('it reads CPU and memory from /proc, so it needs Linux');
  await printMachine();
  for (const section of sections) await SECTIONS[section](options);
} catch (error) {
  console.error(`bench: ${causeOf(error)}`);
  process.exitCode = 1;
}
process.exit();
