// Starts programs so that none outlives this process, however it ends.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';

// The reaper acts when its input closes, which the kernel does even after a SIGKILL.
const REAPER = `
  const [pids, folders] = [new Set(), []];
  require('readline').createInterface({ input: process.stdin })
    .on('line', (line) => {
      const { started, ended, folder } = JSON.parse(line);
      if (started) pids.add(started);
      if (folder) folders.push(folder);
      pids.delete(ended);
    })
    .on('close', () => {
      for (const pid of pids) try { process.kill(pid, 'SIGKILL'); } catch {}
      for (const folder of folders) require('fs').rmSync(folder, { recursive: true, force: true, maxRetries: 10 });
    });`;

/** tap puts its loaders into every child's NODE_OPTIONS. `env` takes them out, and keeps the process id. */
const spawnPlain = (program, args, options) =>
  spawn('/usr/bin/env', ['-u', 'NODE_OPTIONS', program, ...args], options);

let reaper;
function tellReaper(news) {
  reaper ??= spawnPlain(process.execPath, ['-e', REAPER], {
    detached: true,
    env: {},
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  reaper.unref();
  reaper.stdin.unref();
  reaper.stdin.write(`${JSON.stringify(news)}\n`);
}

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'hostdrift-'));
  tellReaper({ folder });
  return folder;
}

/** The environment without settings that would steer tap or hostdrift. */
const cleanEnv = (extra = {}) => ({
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^(_?TAP|HOSTDRIFT_|KUBE|POD_)/.test(name)),
  ),
  ...extra,
});

export function start(program, args, { env, ...options } = {}) {
  const child = spawnPlain(program, args, { ...options, env: cleanEnv(env) });
  tellReaper({ started: child.pid });
  const exited = once(child, 'exit').finally(() => tellReaper({ ended: child.pid }));
  /** Resolves to the exit code. */
  const stop = async (signal = 'SIGKILL') => {
    child.kill(signal);
    return (await exited)[0];
  };
  return Object.assign(child, { exited, stop });
}

export async function run(program, args, { input, ...options } = {}) {
  const child = start(program, args, options);
  child.stdin.on('error', () => {}).end(input);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), child.exited]);
  return { code, stdout, stderr };
}

export async function mustRun(program, args, options) {
  const { code, stdout, stderr } = await run(program, args, options);
  if (code !== 0) throw new Error(`${program} ${args.join(' ')}: ${stderr || stdout}`.trim());
  return stdout;
}
