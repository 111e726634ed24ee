import { dump } from 'js-yaml';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** Slower than overlayfs, but it works on any file system. */
export const SNAPSHOTTER = 'native';

const KUBELET = {
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  // The host's swap, cgroup version and free disk are none of the node's business.
  failSwapOn: false,
  failCgroupV1: false,
  evictionHard: { 'memory.available': '1Mi' },
  imageGCHighThresholdPercent: 100,
  cgroupsPerQOS: false,
  enforceNodeAllocatable: [],
  makeIPTablesUtilChains: false,
  // Root in a container may not lower it.
  oomScoreAdj: 0,
  // The default is created on the host.
  volumePluginDir: '/var/lib/volume-plugins',
};

const containerdConfig = (cniFolder, sandboxImage) => `
version = 2
# This plugin and AppArmor would both leave something on the host.
disabled_plugins = ["io.containerd.internal.v1.opt"]

[plugins."io.containerd.grpc.v1.cri"]
disable_apparmor = true
restrict_oom_score_adj = true
sandbox_image = "${sandboxImage}"
containerd = { snapshotter = "${SNAPSHOTTER}" }
cni = { conf_dir = "${cniFolder}", bin_dir = "${cniFolder}" }
`;

export function writeNodeConfig(folder, sandboxImage) {
  const [kubelet, containerd, cni] = ['kubelet.yaml', 'containerd.toml', 'cni'].map((name) =>
    join(folder, name),
  );
  mkdirSync(cni, { recursive: true });
  // A Node is Ready only with a network configured. Host-network pods never call its plugin.
  writeFileSync(
    join(cni, 'unused.conf'),
    JSON.stringify({ cniVersion: '1.0.0', name: 'unused', type: 'loopback' }),
  );
  writeFileSync(containerd, containerdConfig(cni, sandboxImage));
  writeFileSync(kubelet, dump(KUBELET));
  return { kubelet, containerd };
}
