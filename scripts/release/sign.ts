import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { run } from './tools.ts';

/** Where `cosign generate-key-pair` writes. */
const DEFAULT_KEY = 'cosign.key';

/** Sigstore certifies the workflow's identity, and logs each signature in public. */
function keyless() {
  if (!process.env.ACTIONS_ID_TOKEN_REQUEST_URL) {
    throw new Error('signing without a key needs `permissions: id-token: write` in the workflow');
  }
  return [];
}

/** Nothing goes to Sigstore's public log, which is no place for a private release. */
function withKey(key, folder) {
  if (!key && !existsSync(DEFAULT_KEY)) {
    console.log(`Making ${DEFAULT_KEY} to sign with. Keep it, and its password, for later releases.`);
    run('cosign', ['generate-key-pair']);
  }
  const flag = `--key=${key || DEFAULT_KEY}`;
  run('cosign', ['public-key', flag, `--outfile=${join(folder, 'cosign.pub')}`]);
  return [flag, '--use-signing-config=false', '--tlog-upload=false'];
}

/** Throws at once if it will not be able to sign. */
export function signer(key, folder) {
  const flags = ['--yes', ...(process.env.GITHUB_ACTIONS && !key ? keyless() : withKey(key, folder))];
  return {
    artifact: ({ reference }) => run('cosign', ['sign', ...flags, '--recursive', reference]),
    file: (path) => run('cosign', ['sign-blob', ...flags, `--bundle=${path}.sigstore.json`, path]),
  };
}
