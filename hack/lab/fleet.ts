import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { stringify } from 'yaml';
import type { Api, CapiCluster, CapiVersion } from './api.ts';
import { grantsOf, manifestsIn } from './chart.ts';
import { ignoring } from './client.ts';
import { Controller } from './controller.ts';
import type { Lab } from './lab.ts';
import { EVERYTHING, User, type Grant } from './user.ts';

export const PROFILE = 'ccm.kubevirt.io/profile';

const CHART = fileURLToPath(new URL('../../deploy/fleet', import.meta.url));

export interface FleetSpec {
  profiles?: Record<string, unknown>;
  /** On the infra cluster, instead of the chart's roles. */
  rights?: Grant[];
  /** A relay to reach the infra cluster through. */
  via?: { url: string };
}

/** All that a fleet needs in order to run, for any number of replicas. */
export interface FleetDeployment {
  user: User;
  files: { config: string; infra: string };
  /** Without the command, so that `status -A` can take them too. */
  args: string[];
}

export interface Enrolment {
  namespace: string;
  name: string;
  /** The text of the tenant's kubeconfig. Without it there is no Secret. */
  kubeconfig?: string;
  /** null leaves the label out. */
  profile?: string | null;
  labels?: Record<string, string>;
  version?: CapiVersion;
}

/** The fleet config is valid as the chart's values too. Every right, where there is no Helm to be had. */
async function chartRights(lab: Lab, values: string): Promise<Grant[]> {
  const helm = await lab.programs.optional('helm');
  if (!helm) return EVERYTHING;
  const yaml = await lab.sandbox.spawn(helm, ['template', 'lab', CHART, '-f', values]).output();
  return grantsOf(manifestsIn(yaml), 'default');
}

/** A new identity with the roles that deploy/fleet renders for these profiles, and its files. */
export async function deployFleet(
  lab: Lab,
  { profiles = { default: {} }, rights, via }: FleetSpec = {},
): Promise<FleetDeployment> {
  const folder = `fleet-${randomUUID()}`;
  const config = lab.sandbox.write(`${folder}/fleet-config`, stringify({ profiles }));
  const user = await User.create(lab.infra, rights ?? (await chartRights(lab, config)));
  const infra = lab.sandbox.write(
    `${folder}/kubeconfig`,
    user.kubeconfig({ cluster: { server: (via ?? lab.infra).url } }),
  );
  return { user, files: { config, infra }, args: [`--fleet-config=${config}`, `--infra-kubeconfig=${infra}`] };
}

/** One replica. */
export function startFleet(
  lab: Lab,
  deployment: FleetDeployment,
  args: string[] = [],
  env?: NodeJS.ProcessEnv,
): Controller {
  return new Controller(lab.sandbox, ['fleet', ...deployment.args, ...args], env);
}

/** Makes a tenant's Secret as Cluster API does, or rotates it in place. */
export async function putKubeconfig(
  infra: Api,
  { namespace, name, kubeconfig = '' }: Enrolment,
  key = 'value',
): Promise<void> {
  const metadata = { name: `${name}-kubeconfig`, labels: { 'cluster.x-k8s.io/cluster-name': name } };
  const secret = { metadata, data: { [key]: Buffer.from(kubeconfig).toString('base64') } };
  const secrets = infra.secrets(namespace);
  if (!(await secrets.create(secret).catch(ignoring(409)))) await secrets.patch(metadata.name, secret);
}

/** Makes a Cluster and its Secret. It is served once a VM has its name as the cluster label. */
export async function enrol(infra: Api, enrolment: Enrolment): Promise<CapiCluster> {
  const { namespace, name, kubeconfig, profile = 'default', labels, version } = enrolment;
  if (kubeconfig !== undefined) await putKubeconfig(infra, enrolment);
  const metadata = { name, labels: { ...(profile !== null && { [PROFILE]: profile }), ...labels } };
  return infra.clusters(namespace, version).create({ metadata, spec: {} });
}
