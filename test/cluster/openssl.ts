import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { mustRun, scratchFolder } from '../support/processes.ts';

/** A CA as someone would make their own. */
export async function opensslCA(subject, ...more) {
  const cwd = scratchFolder();
  const args =
    'req -x509 -newkey rsa:2048 -nodes -days 999 -keyout key -out cert -utf8 -multivalue-rdn'.split(' ');
  await mustRun('openssl', [...args, '-subj', subject, ...more], { cwd });
  const [cert, key] = ['cert', 'key'].map((name) => readFileSync(join(cwd, name), 'utf8'));
  return { cert, key };
}
