import { randomUUID } from 'node:crypto';
import { stringify } from 'yaml';
import type { KubeconfigParts, Side } from './cluster.ts';
import type { Lab } from './lab.ts';
import { EVERYTHING, User, type Grant } from './user.ts';

export type Rights = Record<Side, Grant[]>;

export interface DeploymentSpec {
  namespace: string;
  /** null leaves the flag out. */
  clusterName: string | null;
  /** The cloud config. `kubeconfig` and `namespace` are filled in unless they are given, even as undefined. */
  config?: Record<string, unknown>;
  /** Every right, if left out. */
  rights?: Rights;
  /** Relays to reach the API servers through. */
  via?: Partial<Record<Side, { url: string }>>;
  kubeconfigs?: Partial<Record<Side, KubeconfigParts>>;
}

/** All that a controller needs in order to run, for any number of replicas. */
export interface Deployment {
  users: Record<Side, User>;
  files: Record<Side | 'config', string>;
  /** Only flags that upstream has too. */
  args: string[];
}

export async function deploy(lab: Lab, spec: DeploymentSpec): Promise<Deployment> {
  const { namespace, clusterName, config, rights, via, kubeconfigs } = spec;
  const folder = `deployment-${randomUUID()}`;
  const access = async (side: Side): Promise<[User, string]> => {
    const user = await User.create(lab[side], rights?.[side] ?? EVERYTHING);
    const cluster = { server: (via?.[side] ?? lab[side]).url, ...kubeconfigs?.[side]?.cluster };
    return [
      user,
      lab.sandbox.write(`${folder}/${side}.kubeconfig`, user.kubeconfig({ ...kubeconfigs?.[side], cluster })),
    ];
  };
  const [[infraUser, infra], [tenantUser, tenant]] = await Promise.all([access('infra'), access('tenant')]);
  const file = lab.sandbox.write(`${folder}/cloud-config`, stringify({ kubeconfig: infra, namespace, ...config }));
  const args = ['--cloud-provider=kubevirt', `--cloud-config=${file}`, `--kubeconfig=${tenant}`];
  return {
    users: { infra: infraUser, tenant: tenantUser },
    files: { infra, tenant, config: file },
    args: clusterName === null ? args : [...args, `--cluster-name=${clusterName}`],
  };
}
