#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import manifest from '../package.json' with { type: 'json' };
import { causeOf } from './cause.ts';
import {
  type CheckFlags,
  checkCommand,
  historyCommand,
  type HistoryFlags,
  type ServeFlags,
  serveCommand,
  tidyEnvironment,
} from './flags.ts';
import { NAME } from './names.ts';

/** For every failure, since `check` uses 1 to say that pods are stale. */
const EXIT_FAILURE = 2;

async function main(): Promise<number> {
  let exitCode = 0;
  const program = new Command(NAME).description(manifest.description).version(manifest.version);
  const serve = serveCommand().action(async (flags: ServeFlags) => {
    await (await import('./serve.ts')).serve(flags);
  });
  const check = checkCommand().action(async (flags: CheckFlags) => {
    const isSet = (name: string): boolean => check.getOptionValueSource(name) !== 'default';
    exitCode = await (await import('./check.ts')).check(flags, isSet);
  });
  const history = historyCommand().action(async (flags: HistoryFlags) => {
    await (await import('./history.ts')).history(flags);
  });
  for (const command of [serve, check, history]) program.addCommand(command);
  for (const command of [program, ...program.commands]) {
    command.exitOverride().configureOutput({ outputError: () => undefined });
  }
  try {
    tidyEnvironment(process.env);
    await program.parseAsync();
    return exitCode;
  } catch (error) {
    if (!(error instanceof CommanderError)) console.error(`${NAME}: ${causeOf(error)}`);
    else if (error.exitCode === 0) return 0;
    // With no command, the help has been printed.
    else if (error.code !== 'commander.help') {
      console.error(`${NAME}: ${causeOf(error.message.replace('error: ', '').replaceAll('\n', ' '))}`);
    }
    return EXIT_FAILURE;
  }
}

// A reader such as `head` may leave early.
process.stdout.on('error', () => undefined);

// Watches never end by themselves, and a pipe may not have taken all of the output yet.
void main().then((exitCode) => process.stdout.write('', () => process.exit(exitCode)));
