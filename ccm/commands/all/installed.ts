import { posix } from 'node:path';
import type { V1ConfigMap, V1Deployment, V1SubjectAccessReview } from '@kubernetes/client-node';
import type { Client } from '../../../informers/api/client.ts';
import { messageOf } from '../../../informers/api/errors.ts';
import { pathOf } from '../../../informers/api/resource.ts';
import { CLUSTER_API } from '../../../providers/cluster-api.ts';
import { valueOf } from '../../../providers/names.ts';
import { parseArguments, type Invocation } from '../../config/arguments.ts';
import type { Flags } from '../../config/flags.ts';
import { parseFleetConfig, type FleetConfig } from '../../config/fleet.ts';
import { CONTROLLER_NAMES } from '../../controllers/all.ts';

/** A fleet's config and, if it was found on the infra cluster, the Deployment that runs with it. A shard is one too. */
export interface KnownFleet extends FleetConfig {
  deployment?: { namespace: string; name: string; flags: Flags };
}

export interface KnownFleets {
  fleets: KnownFleet[];
  /** Why there may be others. */
  doubts: string[];
}

const DEPLOYMENTS = { group: 'apps', version: 'v1', plural: 'deployments' };
const CONFIG_MAPS = { group: '', version: 'v1', plural: 'configmaps' };
const REVIEWS = { group: 'authorization.k8s.io', version: 'v1', plural: 'subjectaccessreviews' };
const CHART_LABELS = { 'app.kubernetes.io/name': 'kubevirt-ccm-fleet' };
/** These say where the infra cluster is, which a Pod knows, or are replaced by the fleet's own. */
const NOT_FOR_A_POD = ['kubeconfig', 'infra-kubeconfig', 'context', 'infra-context', 'fleet-config'];

/** Whoever has a namespace can give a Deployment the chart's label, but not the right to watch every Cluster. */
async function isImpostor(client: Client, { metadata, spec }: V1Deployment, signal: AbortSignal): Promise<boolean> {
  const { namespace = '' } = metadata ?? {};
  const user = `system:serviceaccount:${namespace}:${spec?.template.spec?.serviceAccountName ?? 'default'}`;
  const groups = ['system:serviceaccounts', `system:serviceaccounts:${namespace}`];
  const resourceAttributes = { group: CLUSTER_API, resource: 'clusters', verb: 'watch' };
  const body = { spec: { user, groups, resourceAttributes } };
  const review = await client.request<V1SubjectAccessReview>({ method: 'POST', path: pathOf(REVIEWS), body, signal });
  return review.status?.allowed !== true;
}

async function fleetOf(client: Client, { metadata, spec }: V1Deployment, signal: AbortSignal): Promise<KnownFleet> {
  const { namespace = '', name = '' } = metadata ?? {};
  const { containers = [], volumes = [] } = spec?.template.spec ?? {};
  const container = containers.find(({ args }) => args?.includes('fleet'));
  const flags = parseArguments(container?.args ?? [], CONTROLLER_NAMES, () => undefined)?.flags;
  const { dir, base } = posix.parse(flags?.['fleet-config'] ?? '');
  const mount = container?.volumeMounts?.find(({ mountPath }) => mountPath === dir);
  const source = volumes.find((volume) => volume.name === mount?.name)?.configMap?.name;
  const map = source ? await client.get<V1ConfigMap>({ ...CONFIG_MAPS, namespace }, source, signal) : undefined;
  const text = valueOf(map?.data ?? {}, base);
  if (!flags || text === undefined) throw new Error('its --fleet-config is in no ConfigMap');
  return { ...parseFleetConfig(text), deployment: { namespace, name, flags } };
}

/** The fleets that the chart has installed on the infra cluster. What cannot be read is a doubt, and never an error. */
export async function installedFleets(client: Client, signal: AbortSignal): Promise<KnownFleets> {
  const doubts: string[] = [];
  const doubt = (what: string) => (error: unknown) => {
    doubts.push(`cannot ${what}: ${messageOf(error)}`);
    return [];
  };
  const deployments = await client
    .list<V1Deployment>(DEPLOYMENTS, CHART_LABELS, signal)
    .catch(doubt('look for an installed fleet'));
  const read = async (each: V1Deployment): Promise<KnownFleet[]> =>
    (await isImpostor(client, each, signal)) ? [] : [await fleetOf(client, each, signal)];
  const fleets = await Promise.all(
    deployments.map((each) =>
      read(each).catch(doubt(`use the config of ${each.metadata?.namespace ?? ''}/${each.metadata?.name ?? ''}`)),
    ),
  );
  return { fleets: fleets.flat(), doubts };
}

const quoted = (word: string): string => (/^[\w./:=,@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** The command line that does the same in a fleet's Pod. */
export function inPodOf(
  { namespace, name, flags: own }: NonNullable<KnownFleet['deployment']>,
  { command, cluster, flags, given }: Invocation,
): string {
  const [file, context] = [flags['infra-kubeconfig'] ?? flags.kubeconfig, flags['infra-context'] ?? flags.context];
  return [
    ...['kubectl', file && `--kubeconfig=${file}`, context && `--context=${context}`],
    ...['-n', namespace, 'exec', `deploy/${name}`, '--', '/bin/kubevirt-cloud-controller-manager'],
    ...[command, cluster && `${cluster.namespace}/${cluster.name}`, `--fleet-config=${own['fleet-config'] ?? ''}`],
    ...[...given].map(([flag, text]) => !NOT_FOR_A_POD.includes(flag) && `--${flag}=${text}`),
  ]
    .flatMap((word) => (word ? quoted(word) : []))
    .join(' ');
}
