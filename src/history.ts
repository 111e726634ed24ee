import { signIn } from './check/session.ts';
import { tableOf } from './check/terminal.ts';
import { stateStore } from './cluster/state.ts';
import { SECOND } from './durations.ts';
import type { HistoryFlags } from './flags.ts';
import { STATE } from './names.ts';
import { controllerOf } from './policy/explain.ts';
import type { Removal } from './policy/removals.ts';
import { concerns } from './policy/rules.ts';

const dateOf = (at: number): string => new Date(at).toISOString();
const timeCell = (at: number): string => dateOf(at).replace(/\.\d+/, '');

function backCell({ at, backAt, status }: Removal): string {
  if (backAt !== undefined) return `after ${Math.round((backAt - at) / SECOND)}s`;
  return status === 'closed' ? 'not needed' : 'not yet';
}

export async function history(flags: HistoryFlags): Promise<void> {
  const { source, namespace } = await signIn(flags);
  const { state, fault } = await stateStore(source.api, namespace).readState();
  if (fault) throw new Error(fault);
  if (!state)
    console.error(
      `There is no ConfigMap ${STATE} in the namespace ${namespace}. hostdrift writes it when it runs.`,
    );
  const isWanted = ({ node }: { node: string }): boolean => concerns(flags, node);
  const changes = state?.changes.filter(isWanted) ?? [];
  const removals =
    state?.removals.filter((removal) => isWanted(removal) && removal.status !== 'intended') ?? [];

  if (flags.output === 'json') {
    const recoveries = removals.map((removal) => {
      const { at, namespace, name, node, podIPs, nodeIPs, action, backAt } = removal;
      const controller = controllerOf(removal);
      return {
        time: dateOf(at),
        namespace,
        name,
        controller,
        node,
        podIPs,
        nodeIPs,
        action,
        backAt: backAt && dateOf(backAt),
      };
    });
    const dated = changes.map(({ at, ...change }) => ({ time: dateOf(at), ...change }));
    return console.log(JSON.stringify({ changes: dated, recoveries }, null, 2));
  }
  const changeRows = changes.map(({ at, node, from, to }) => [timeCell(at), node, from, to]);
  const removalRows = removals.map((one) => [
    ...[timeCell(one.at), one.namespace, one.name, controllerOf(one) ?? '<none>', one.node],
    ...[one.podIPs, one.nodeIPs, one.action, backCell(one)],
  ]);
  const removalHead = [
    'TIME',
    'NAMESPACE',
    'NAME',
    'CONTROLLER',
    'NODE',
    'POD IPS',
    'NODE IPS',
    'ACTION',
    'BACK',
  ];
  console.log(changes[0] ? tableOf(['TIME', 'NODE', 'FROM', 'TO'], changeRows) : 'No changes of address.');
  console.log(`\n${removals[0] ? tableOf(removalHead, removalRows) : 'No pods removed.'}`);
}
