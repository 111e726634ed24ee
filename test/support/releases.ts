// The makers' own builds, for machines without conda.
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';

const ETCD = 'v3.6.5';
const HELM = 'v3.19.0';

export function officialReleases(version) {
  if (process.platform !== 'linux') {
    throw new Error(
      'Kubernetes publishes its servers for Linux only: install micromamba, or set TEST_BIN_DIR',
    );
  }
  const arch = process.arch === 'x64' ? 'amd64' : process.arch;
  const etcdFolder = `https://github.com/etcd-io/etcd/releases/download/${ETCD}`;
  const etcd = `etcd-${ETCD}-linux-${arch}`;
  const helm = `https://get.helm.sh/helm-${HELM}-linux-${arch}.tar.gz`;
  return [
    ...['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubelet', 'kubectl'].map((name) => {
      const url = `https://dl.k8s.io/release/v${version}/bin/linux/${arch}/${name}`;
      return { url, checksums: `${url}.sha256` };
    }),
    { url: `${etcdFolder}/${etcd}.tar.gz`, checksums: `${etcdFolder}/SHA256SUMS`, member: `${etcd}/etcd` },
    { url: helm, checksums: `${helm}.sha256sum`, member: `linux-${arch}/helm` },
  ];
}

async function download(url) {
  const response = await fetch(url).catch((error) => {
    throw new Error(`cannot fetch ${url}: ${error.cause?.message ?? error.message}`);
  });
  if (!response.ok) throw new Error(`cannot fetch ${url}: ${response.status}`);
  return Buffer.from(await response.arrayBuffer());
}

export async function downloadReleases(releases, folder) {
  await mkdir(folder, { recursive: true });
  for (const { url, checksums, member } of releases) {
    const name = basename(url);
    const [bytes, published] = await Promise.all([download(url), download(checksums)]);
    const digest = createHash('sha256').update(bytes).digest('hex');
    // A line is a bare digest, or a digest and the file that it belongs to.
    const lines = String(published)
      .split('\n')
      .map((line) => line.trim().split(/\s+/));
    if (!lines.some(([sum, file = name]) => sum === digest && file === name)) {
      throw new Error(`${url} does not match its published checksum`);
    }
    const path = join(folder, name);
    await writeFile(path, bytes, { mode: 0o755 });
    if (!member) continue;
    await promisify(execFile)('tar', ['-xzf', path, '-C', folder, '--strip-components=1', member]);
    await rm(path);
  }
}
