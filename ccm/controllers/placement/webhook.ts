import type { V1LabelSelector, V1Pod } from '@kubernetes/client-node';
import { isFilled } from '../../../informers/cache/view.ts';
import { CAPK_MACHINE_LABEL, DEPLOYMENT_LABEL } from '../../../providers/cluster-api.ts';
import { vmHosts } from '../../../providers/instances.ts';
import type { ClusterVm, ClusterVms } from '../../../providers/kubevirt/cluster-vms.ts';
import { DOMAIN, LAUNCHER_LABELS, MIGRATION_UID_LABEL, PLACED } from '../../../providers/kubevirt/launcher-pod.ts';
import { ROLE_LABEL } from '../../../providers/kubevirt/settings.ts';
import { CLUSTER_LABEL, HOSTNAME, isLabelValue, pickKeys } from '../../../providers/names.ts';
import type { Labels } from '../../../providers/terms.ts';
import { fields } from '../../../providers/untrusted.ts';
import { allows, nodeRule } from '../../scheduling/node-rule.ts';
import { readNodeRule } from '../../scheduling/pod.ts';
import type { Requirement } from '../../scheduling/selector.ts';
import { ZONE, zoneOf } from '../../scheduling/topology.ts';
import type { ServedCluster } from '../../state/served-cluster.ts';
import { confinementsOf, failureDomainOf, inItsZone, termsOf } from './confinement.ts';
import { inZone, placedPod, type PodPlacement } from './pod.ts';

/** Cozystack's and HyperShift's. */
const POOL_LABELS = [DEPLOYMENT_LABEL, 'hypershift.openshift.io/nodepool-name'];
/** While the tenant's Nodes are not known, an older VM may well have one. */
const NEW_FOR = 600_000;

/** The launcher Pods of a VM's pool. Without a label for it they go by name, which also finds those that are there already. */
function poolOf(name: string, labels: Labels, vms: ClusterVms): V1LabelSelector {
  const same = (...keys: string[]): Labels => ({
    ...LAUNCHER_LABELS,
    ...pickKeys(labels, (key) => key === CLUSTER_LABEL || keys.includes(key)),
  });
  if (POOL_LABELS.some((key) => key in labels)) return { matchLabels: same(...POOL_LABELS) };
  const pool = vms.machineOf(name)?.pool;
  if (pool === undefined || !(CAPK_MACHINE_LABEL in labels)) return { matchLabels: same(ROLE_LABEL) };
  const values = vms.machines.by('pool', pool).map(({ infrastructure }) => infrastructure);
  return {
    matchLabels: same(),
    matchExpressions: [{ key: CAPK_MACHINE_LABEL, operator: 'In', values: values.filter(isLabelValue) }],
  };
}

function hasBooted(vm: ClusterVm | undefined, cluster: ServedCluster): boolean {
  if (!vm) return false;
  const ties = cluster.tenant?.ties;
  if (vm.placement?.zone !== undefined || ties?.nodeOf(vm)) return true;
  return !(ties && isFilled(ties.nodes.cache)) && cluster.time() - (vm.vm?.createdAt ?? Infinity) > NEW_FOR;
}

/** Never the Node's own label, by which a tenant could choose. */
function zoneFor(vm: ClusterVm, { settings, vms }: ServedCluster): string | undefined {
  const [host, recorded] = [vms.hostOf(vm), vm.placement?.zone];
  if (!settings.config.placement.holdZone) return undefined;
  if (recorded !== undefined && vms.hosts?.values().some((each) => zoneOf(each) === recorded)) return recorded;
  return (host && zoneOf(host)) ?? failureDomainOf(vm.name, vms);
}

function forBoot(pod: V1Pod, name: string, cluster: ServedCluster): PodPlacement {
  const { settings, vms } = cluster;
  const vm = vms.get(name);
  if (vm && hasBooted(vm, cluster)) return preferring(zoneFor(vm, cluster));
  const domain = failureDomainOf(name, vms);
  // The scheduler does not score a host that lacks one of the keys.
  const zoned = domain === undefined && vmHosts(vms.hosts?.values() ?? []).some(zoneOf);
  const among = poolOf(name, pod.metadata?.labels ?? {}, vms);
  const spread = settings.config.placement.spread
    ? { over: zoned ? [ZONE[0], HOSTNAME] : [HOSTNAME], among }
    : undefined;
  if (domain === undefined) return { kind: spread ? 'spread' : 'free', spread };
  return { kind: 'failure-domain', required: [[inZone(domain)]], spread };
}

const preferring = (zone: string | undefined): PodPlacement => ({
  kind: zone ? 'preferred' : 'free',
  preferredZone: zone,
});

/** By the operator, by the deadline of a drain, or because its targets have found no room for too long. */
function isLetGo({ vmi, hold, placement }: ClusterVm, cluster: ServedCluster): boolean {
  const { noRoom } = placement ?? {};
  return (
    vmi?.leave === vmi?.host ||
    (hold?.forced === true && hold.vmi === vmi?.uid && hold.host === vmi.host) ||
    (noRoom?.host === vmi?.host &&
      cluster.time() - (noRoom?.since ?? Infinity) >= cluster.settings.config.hostDrain.maxWait)
  );
}

/** Whether its eviction still waits, so that some replica has found it tied, or could not tell. */
const isWaiting = ({ vmi, hold }: ClusterVm): boolean =>
  hold !== undefined &&
  hold.vmi === vmi?.uid &&
  hold.host === vmi.host &&
  hold.releasedAt === undefined &&
  hold.reason !== 'Ready';

function forMigration(pod: V1Pod, name: string, cluster: ServedCluster): PodPlacement {
  const vm = cluster.vms.get(name);
  if (!vm?.vmi) return { kind: 'free' };
  const preferred = preferring(zoneFor(vm, cluster));
  if (isLetGo(vm, cluster)) return preferred;
  const known = confinementsOf(vm, cluster, cluster.tenant?.ties);
  const all = known.all ?? (known.unknown !== undefined && isWaiting(vm) ? inItsZone(vm, cluster.vms) : undefined);
  if (!all) return preferred;
  // If its own rules, or the migration's, allow none of those hosts, it has been aimed elsewhere. KubeVirt's own
  // requirements are left out of that, since a host that is being repaired may fail them for now.
  const own = readNodeRule(fields(pod.spec));
  const isAim = ({ key }: Requirement): boolean => !key.includes('kubevirt.io/');
  const aim = nodeRule(own.clauses.map((terms) => terms.map((term) => term.filter(isAim))));
  if (!all.hosts.some((host) => allows(aim, host))) return { kind: 'free' };
  return { ...preferred, kind: 'confined', required: termsOf(all) };
}

/** A new launcher Pod of this cluster's, with what its tenant needs added. Called again, it adds nothing. */
export function placeLauncher(pod: V1Pod, cluster: ServedCluster): V1Pod {
  const { labels = {}, annotations = {}, ownerReferences = [] } = pod.metadata ?? {};
  const name = ownerReferences.find(({ kind }) => kind === 'VirtualMachineInstance')?.name ?? annotations[DOMAIN] ?? '';
  if (PLACED in annotations) return pod;
  return placedPod(pod, (MIGRATION_UID_LABEL in labels ? forMigration : forBoot)(pod, name, cluster));
}
