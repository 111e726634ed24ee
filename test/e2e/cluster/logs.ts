import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';

const LINES = 25;

/** The end of every log below a folder, since the folder does not outlive the test. */
export function lastLines(folder) {
  const names = existsSync(folder) ? readdirSync(folder, { recursive: true }) : [];
  return names
    .filter((name) => statSync(join(folder, name)).isFile())
    .flatMap((name) => [`== ${name}`, ...readFileSync(join(folder, name), 'utf8').split('\n').slice(-LINES)])
    .join('\n');
}
