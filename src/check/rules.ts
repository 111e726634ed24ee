import type { V1Container } from '@kubernetes/client-node';
import { failure } from '../cause.ts';
import { serveCommand, tidyEnvironment } from '../flags.ts';
import { DEFAULT_RULES, type Rules } from '../policy/rules.ts';

/** What an installed server runs under, as far as its Deployment spells that out. */
export function rulesOf({ args = [], env = [] }: V1Container): Rules {
  const command = serveCommand()
    .exitOverride()
    .configureOutput({ writeErr: () => undefined });
  const variables = Object.fromEntries(env.map(({ name, value }) => [name, value]));
  try {
    tidyEnvironment(variables);
    const fromVariables = command.options.flatMap(({ envVar = '', long = '', negate }) => {
      const value = variables[envVar];
      return value === undefined ? [] : negate ? long : `${long}=${value}`;
    });
    command.parseOptions([...fromVariables, ...args]);
  } catch (error) {
    throw failure("cannot read the installed server's flags", error);
  }
  return command.opts<Rules>();
}

/** The server's rules, but for those that the user has set. Whatever either of them spares stays spared. */
export function merged(server: Rules, own: Rules, isSet: (name: string) => boolean): Rules {
  const overrides = Object.entries(own).filter(([name]) => name in DEFAULT_RULES && isSet(name));
  return {
    ...server,
    ...Object.fromEntries(overrides),
    hold: [...server.hold, ...own.hold],
    excludeNamespaces: [...server.excludeNamespaces, ...own.excludeNamespaces],
  };
}
