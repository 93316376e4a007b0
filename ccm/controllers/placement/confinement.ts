import type { V1NodeSelectorRequirement } from '@kubernetes/client-node';
import { vmHosts } from '../../../providers/instances.ts';
import type { ClusterVm, ClusterVms } from '../../../providers/kubevirt/cluster-vms.ts';
import type { StoredHost } from '../../../providers/kubevirt/instances/hosts.ts';
import type { Vmi } from '../../../providers/kubevirt/instances/vmi.ts';
import { pickKeys, valueOf } from '../../../providers/names.ts';
import type { Labels } from '../../../providers/terms.ts';
import { CannotTell } from '../../scheduling/effort.ts';
import { ZONE, zoneOf } from '../../scheduling/topology.ts';
import type { ServedCluster } from '../../state/served-cluster.ts';
import { hostKeysFor, type Ties } from '../../state/ties.ts';

/** Where a VM that moves must stay. */
export interface Confinement {
  /** The host labels that tell its hosts from others. */
  keys: string[];
  /** Its present host is among them. */
  hosts: StoredHost[];
  why: string;
}

export interface Confinements {
  tie?: Confinement;
  /** By the tie and its failure domain together. */
  all?: Confinement;
  /** Why it is not known whether it is tied. */
  unknown?: string;
}

type Cluster = Pick<ServedCluster, 'settings' | 'vms'>;

/** The Machine's failure domain, if that is a zone. */
export function failureDomainOf(name: string, vms: ClusterVms): string | undefined {
  const domain = vms.machineOf(name)?.failureDomain;
  return domain && vms.hosts?.values().some((host) => zoneOf(host) === domain) ? domain : undefined;
}

/** Whether it has left the host that the annotation let it leave, which would count again once the VM is back there. */
export const hasUsedLeave = ({ host, leave }: Vmi): boolean => Boolean(host) && leave !== undefined && leave !== host;

export function confinementsOf(vm: ClusterVm, { settings, vms }: Cluster, ties: Ties | undefined): Confinements {
  const hosts = vmHosts(vms.hosts?.values() ?? [], vm.vmi?.host);
  const found = settings.config.placement.holdZone
    ? (ties?.of(vm, hosts) ?? (ties ? undefined : NOT_CONNECTED))
    : undefined;
  const unknown = found instanceof CannotTell ? found.message : undefined;
  const tie = found && 'by' in found ? { keys: hostKeysFor(found.keys), hosts: found.hosts, why: found.by } : undefined;
  const [domain, host] = [failureDomainOf(vm.name, vms), vms.hostOf(vm)];
  if (domain === undefined || !host || zoneOf(host) !== domain) return { tie, all: tie, unknown };
  const inDomain = (tie?.hosts ?? hosts).filter((each) => zoneOf(each) === domain);
  if (!tie && inDomain.length === hosts.length) return { unknown };
  const keys = [...new Set([ZONE[0], ...(tie?.keys ?? [])])];
  return { tie, all: { keys, hosts: inDomain, why: tie?.why ?? `its Machine's failure domain is ${domain}` }, unknown };
}

const NOT_CONNECTED = new CannotTell('this replica is not connected to it');

/** With its tie unknown, a held VM is kept in its zone for as long as a wait that cannot succeed lasts. */
export function inItsZone(vm: ClusterVm, vms: ClusterVms): Confinement {
  const zone = zoneOf(vms.hostOf(vm) ?? { labels: {} });
  const hosts = vmHosts(vms.hosts?.values() ?? [], vm.vmi?.host).filter((host) => zoneOf(host) === zone);
  return { keys: [ZONE[0]], hosts, why: 'it may be tied' };
}

/** Node selector terms, of which one holds on just the hosts that are like these. */
export function termsOf({ keys, hosts }: Confinement): V1NodeSelectorRequirement[][] {
  const termOf = ({ labels }: StoredHost): V1NodeSelectorRequirement[] =>
    keys.map((key) => {
      const value = valueOf(labels, key);
      return value === undefined ? { key, operator: 'DoesNotExist' } : { key, operator: 'In', values: [value] };
    });
  return [...new Map(hosts.map(termOf).map((term) => [JSON.stringify(term), term])).values()];
}

/** The labels that all of its hosts share, for a migration's own selector. */
export function selectorOf({ keys, hosts }: Pick<Confinement, 'keys' | 'hosts'>): Labels {
  const isShared = (key: string): boolean =>
    keys.includes(key) && new Set(hosts.map(({ labels }) => valueOf(labels, key))).size === 1;
  return pickKeys(hosts[0]?.labels, isShared);
}
