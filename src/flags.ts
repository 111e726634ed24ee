// Every flag, with its variable in the environment. docs/reference.md lists the same.
import { Command, InvalidArgumentError, Option } from 'commander';
import parseDuration from 'parse-duration';
import { DAY, SECOND } from './durations.ts';
import { normalized } from './policy/annotations.ts';
import { DEFAULT_RULES, MODES, PACINGS, type Rules } from './policy/rules.ts';

export interface ClusterFlags {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
}

export interface ServeFlags extends ClusterFlags, Rules {
  logLevel: string;
  host?: string;
  port: number;
  healthPort: number;
  certDir?: string;
}

export interface HistoryFlags extends ClusterFlags {
  output: 'table' | 'json';
  node?: string;
}

export interface CheckFlags extends HistoryFlags, Rules {
  logLevel: string;
  fix?: boolean;
  preview?: boolean;
}

function expect(valid: boolean, what: string): asserts valid {
  if (!valid) throw new InvalidArgumentError(`Expected ${what}.`);
}

const trimmed = (text: string): string => text.trim();

function port(text: string): number {
  expect(/^\s*\d+\s*$/.test(text) && Number(text) <= 65535, 'a port from 0 to 65535');
  return Number(text);
}

function rate(text: string): number {
  expect(Number(text) >= 0.001 && Number(text) <= 10_000, 'a number from 0.001 to 10000');
  return Number(text);
}

function duration(text: string): number {
  // The library would skip what it does not understand, and read a bare 15 as milliseconds.
  const ms = /^(0|(\d+(\.\d+)? ?(ms|s|m|h) ?)+)$/.test(normalized(text)) ? parseDuration(text) : null;
  expect(ms !== null && ms <= DAY, 'a duration such as 15s or 1m30s, of at most 24h');
  return ms;
}

function namespace(text: string): string {
  expect(/^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/.test(normalized(text)), `a namespace's name`);
  return normalized(text);
}

function nodeName(text: string): string {
  expect(/^[a-z\d][a-z\d.-]{0,252}$/.test(normalized(text)), `a Node's name`);
  return normalized(text);
}

function label(text: string): string {
  const pair = text.split('=').map(normalized).join('=');
  expect(/^([a-z\d.-]+\/)?[a-z\d][\w.-]*=[\w.-]*$/.test(pair), 'a label as key=value');
  return pair;
}

/** Takes commas, and the flag given again. */
const listOf =
  (parse: (text: string) => string) =>
  (text: string, earlier: readonly string[]): readonly string[] => [
    ...earlier,
    ...text.split(',').filter(trimmed).map(parse),
  ];

function choice(flags: string, description: string, choices: readonly string[], fallback: string): Option {
  const parse = (text: string): string => {
    expect(choices.includes(normalized(text)), `one of ${choices.join(', ')}`);
    return normalized(text);
  };
  return new Option(flags, description).choices(choices).argParser(parse).default(fallback);
}

const list = (flags: string, description: string, parse: (text: string) => string): Option =>
  new Option(flags, description).argParser(listOf(parse)).default([], 'none');

const withEnv = (option: Option): Option =>
  option.env(`HOSTDRIFT_${option.name().toUpperCase().replaceAll('-', '_')}`);

function command(name: string, ...options: Option[]): Command {
  const shared = [
    new Option('--kubeconfig <file>', 'the kubeconfig to use').argParser(trimmed),
    new Option('--context <name>', 'the context to use in it').argParser(trimmed),
    new Option(
      '--namespace <name>',
      "hostdrift's own namespace; it does not limit which pods are seen",
    ).argParser(namespace),
  ];
  return [...shared, ...options].reduce(
    (built, option) => built.addOption(withEnv(option)),
    new Command(name),
  );
}

function recoveryOptions(): Option[] {
  const { recovery, settle, maxDeletesPerSecond, pacing } = DEFAULT_RULES;
  return [
    choice('--recovery <mode>', 'whether stale pods are deleted', MODES, recovery),
    new Option('--settle <duration>', 'how long a pod must be stale first')
      .argParser(duration)
      .default(settle, `${settle / SECOND}s`),
    list('--hold <key=value>', 'report pods with this label, never delete them; repeatable', label),
    list('--exclude-namespaces <a,b>', 'leave the pods in these namespaces alone', namespace),
    new Option('--no-backfill', 'ignore running pods without the label'),
    new Option('--no-preflight', 'do not try a replacement as a dry run before a canary goes'),
    new Option('--max-deletes-per-second <n>', 'the rate limit').argParser(rate).default(maxDeletesPerSecond),
    choice(
      '--pacing <mode>',
      'workload: each loses at most its maxUnavailable pods every 10 s',
      PACINGS,
      pacing,
    ),
    list('--first <key=value>', 'recover pods with this label before all others; repeatable', label),
    choice(
      '--log-level <level>',
      'the least that is logged',
      ['trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent'],
      'info',
    ),
  ];
}

const outputOptions = (): Option[] => [
  choice('-o, --output <format>', 'how to print the answer', ['table', 'json'], 'table'),
  new Option('--node <name>', 'only what concerns this node').argParser(nodeName),
];

export const serveCommand = (): Command =>
  command(
    'serve',
    ...recoveryOptions(),
    new Option('--host <address>', 'the address to listen on (default: all)').argParser(trimmed),
    new Option('--port <port>', 'HTTPS, for /mutate and /validate').argParser(port).default(9743),
    new Option('--health-port <port>', 'HTTP, for /livez, /readyz and /metrics')
      .argParser(port)
      .default(9744),
    new Option(
      '--cert-dir <folder>',
      'serve tls.crt and tls.key from here, and manage no certificates',
    ).argParser(trimmed),
  ).description('label host-network pods, and replace those whose IP is stale');

/** These two have no variables, so that nothing but the command line makes `check` delete or pretend. */
export const checkCommand = (): Command =>
  command('check', ...recoveryOptions(), ...outputOptions())
    .addOption(new Option('--preview', 'answer as if every node had changed its address').conflicts('fix'))
    .option('--fix', 'recover the stale pods, under the same rules as the server')
    .description(
      'list stale pods and overdue replacements; exits 0 for none, 1 for some, 2 if it cannot tell',
    );

export const historyCommand = (): Command =>
  command('history', ...outputOptions()).description(
    'list the changes of address, and the pods that were removed',
  );

/** Commander takes an empty variable for a value, and any value for "on". */
export function tidyEnvironment(env: NodeJS.ProcessEnv): void {
  for (const name of ['HOSTDRIFT_NO_BACKFILL', 'HOSTDRIFT_NO_PREFLIGHT']) {
    const value = normalized(env[name] ?? '');
    if (!['', 'true', 'false', '1', '0'].includes(value)) throw new Error(`${name} must be true or false`);
    if (value === 'false' || value === '0') env[name] = '';
  }
  for (const [name, value] of Object.entries(env)) {
    if (name.startsWith('HOSTDRIFT_') && !value?.trim()) Reflect.deleteProperty(env, name);
  }
}
