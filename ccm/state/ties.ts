import { isFilled } from '../../informers/cache/view.ts';
import type { ClusterVm } from '../../providers/kubevirt/cluster-vms.ts';
import type { StoredHost } from '../../providers/kubevirt/instances/hosts.ts';
import { HOSTNAME, valueOf } from '../../providers/names.ts';
import { CannotTell, Effort, MOST_FOR_ONE } from '../scheduling/effort.ts';
import type { Place } from '../scheduling/layout.ts';
import { tieOf, type Tie } from '../scheduling/ties.ts';
import { HOST_NAME_LABEL, REGION, TOPOLOGY_LABELS, ZONE } from '../scheduling/topology.ts';
import type { SharedCache, TenantContext } from './context.ts';
import { placeOn } from './moving.ts';
import { tenantNodes, type Nodes } from './nodes.ts';
import { isUninitialized, type TenantNode } from './tenant-node.ts';
import { tenantWorkloads, type WorkloadCaches } from './workload-caches.ts';

/** The host's label from which a Node gets each of these. A region may be a default that depends on the zone. */
export const hostKeysFor = (nodeKeys: readonly string[]): string[] => [
  ...new Set(
    nodeKeys.flatMap((key) => {
      if (key === HOST_NAME_LABEL) return HOSTNAME;
      if (!TOPOLOGY_LABELS.includes(key)) return key;
      return ZONE.some((each) => each === key) ? ZONE[0] : [REGION[0], ZONE[0]];
    }),
  ),
];

/** Which Nodes are tied, and to which hosts. It answers from what was last known, on any replica. */
export class Ties {
  readonly nodes: Nodes;
  readonly workloads: WorkloadCaches;

  constructor({ use }: TenantContext) {
    this.nodes = use(tenantNodes);
    this.workloads = use(tenantWorkloads);
  }

  /** The Node of ours that a VM is behind, also while the VM is down. */
  nodeOf({ name, vmi }: ClusterVm): TenantNode | undefined {
    const own = this.nodes.behind(name, vmi);
    // A Node that is left over may name the same VM as the real one.
    return own.find(({ ready }) => ready) ?? own[0];
  }

  /** Nothing for a VM that is free to go to any of these hosts. */
  of(vm: ClusterVm, hosts: readonly StoredHost[]): Tie<StoredHost> | CannotTell | undefined {
    const { nodes, workloads } = this;
    const { vmi } = vm;
    if (!isFilled(nodes.cache)) return new CannotTell('its Nodes have not been read');
    const [node, host] = [this.nodeOf(vm), hosts.find(({ name }) => name === vmi?.host)];
    if (!node || !vmi || isUninitialized(node)) return undefined;
    if (!host) return new CannotTell('its host is not known');
    if (!workloads.has('pods') || !workloads.has('volumes')) return new CannotTell(workloads.faults().join('; '));
    const { policy } = workloads;
    const on = (each: StoredHost): Place =>
      placeOn(node, { instance: { ...vmi, host: each.name }, host: each }, policy);
    const classOf = ({ labels }: StoredHost, keys: readonly string[]): string =>
      JSON.stringify(hostKeysFor(keys).map((key) => valueOf(labels, key)));
    try {
      const snapshot = workloads.snapshot(new Effort(MOST_FOR_ONE));
      const isLeaving = (name: string): boolean => {
        const other = nodes.cache.get(name);
        const lookup = other && nodes.instances.lookup(other);
        return lookup?.state === 'found' && (lookup.instance.deleting || lookup.instance.targetHost !== undefined);
      };
      return tieOf({ node: on(host), hosts, classOf, placeOn: on, isLeaving }, snapshot);
    } catch (error) {
      if (error instanceof CannotTell) return error;
      throw error;
    }
  }
}

export const tenantTies: SharedCache<Ties> = (context) => new Ties(context);
