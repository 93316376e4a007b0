import { chownSync, copyFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Lab } from './lab.ts';
import type { Process } from './process.ts';
import { Sandbox } from './sandbox.ts';

const NAMESPACES = ['--user', '--map-root-user', '--mount', '--pid', '--fork', '--mount-proc', '--kill-child'];
const NOBODY = 65_534;
// Root's user namespace would still be allowed to change the machine's sysctls, which a kubelet does.
const unprivileged = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;

const SCRIPT = `set -e
for dir in /run /var/lib /var/log /opt; do mount -t tmpfs tmpfs "$dir"; done
./containerd --config containerd.toml > containerd.log 2>&1 &
while [ ! -S /run/containerd/containerd.sock ]; do kill -0 $! || { cat containerd.log >&2; exit 1; }; sleep 0.05; done
exec ./kubelet --config kubelet.json --kubeconfig kubeconfig --cloud-provider=external "$@"`;

const containerdConfig = (cni: string): string => `version = 2
[plugins."io.containerd.grpc.v1.cri"]
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
containerd.snapshotter = "native"
cni.conf_dir = ${JSON.stringify(cni)}
`;

const KUBELET_CONFIG = {
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  featureGates: { KubeletInUserNamespace: true },
  containerRuntimeEndpoint: 'unix:///run/containerd/containerd.sock',
  volumePluginDir: '/var/lib/kubelet/plugins-volume',
  cgroupsPerQOS: false,
  enforceNodeAllocatable: [],
  failSwapOn: false,
  makeIPTablesUtilChains: false,
  localStorageCapacityIsolation: false,
  enableServer: false,
  healthzPort: 0,
  nodeStatusUpdateFrequency: '1s',
  nodeStatusReportFrequency: '1s',
};

/** Why this machine cannot confine a kubelet, or undefined if it can. */
export async function kubeletObstacle(lab: Lab): Promise<string | undefined> {
  const unshare = await lab.programs.require('unshare');
  const probe = lab.sandbox.spawn(unshare, [...NAMESPACES, 'true'], { ...unprivileged, cwd: '/' });
  const { code, stderr } = await probe.outcome();
  return code === 0 ? undefined : `user namespaces are not available: ${stderr.trim()}`;
}

/** A real kubelet and containerd for the tenant, as an unprivileged user in user, mount and PID namespaces. */
export async function startKubelet(lab: Lab, args: string[]): Promise<{ process: Process; stop: () => Promise<void> }> {
  const unshare = await lab.programs.require('unshare');
  const sandbox = new Sandbox();
  const cni = join(sandbox.dir, 'cni');
  const files = {
    'cni/loopback.conf': JSON.stringify({ cniVersion: '0.3.1', name: 'lo', type: 'loopback' }),
    'containerd.toml': containerdConfig(cni),
    'kubelet.json': JSON.stringify(KUBELET_CONFIG),
    kubeconfig: lab.tenant.kubeconfig(),
  };
  const paths = [sandbox.dir, cni, ...Object.entries(files).map(([name, text]) => sandbox.write(name, text))];
  for (const program of ['kubelet', 'containerd'] as const) {
    // Copied, since the original may be in root's home or under one of the mounts.
    copyFileSync(await lab.programs.require(program), join(sandbox.dir, program));
  }
  if (unprivileged) for (const path of paths) chownSync(path, NOBODY, NOBODY);
  const process = sandbox.spawn(unshare, [...NAMESPACES, 'sh', '-c', SCRIPT, 'sh', ...args], unprivileged);
  return { process, stop: () => sandbox.close() };
}
