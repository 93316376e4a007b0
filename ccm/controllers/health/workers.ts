import { EMPTY } from 'rxjs';
import type { Clock } from '../../../informers/clock.ts';
import { mergeLasting } from '../../../informers/merge.ts';
import type { Machine, Machines } from '../../../providers/kubevirt/machines.ts';
import type { Nodes } from '../../state/nodes.ts';
import type { TenantNode } from '../../state/tenant-node.ts';
import { trustedFor } from './contact.ts';
import type { HealthSource } from './health.ts';
import { censusOf, outagesOf, type Workforce } from './outages.ts';
import { risksOf } from './risks.ts';

export interface WorkersOptions {
  machines: Machines;
  /** Absent for a tenant that is not being read. */
  nodes?: Nodes;
  /** By the infra cluster's clock. */
  time: () => number;
  clock: Clock;
}

/** A Node's machine, also while that has no instance. */
export function machineOf(node: TenantNode, nodes: Nodes, machines: Machines): Machine | undefined {
  const identity = nodes.isManaged(node) ? node : { ...node, providerID: undefined };
  const lookup = nodes.instances.lookup(identity);
  if (lookup.state === 'found') return machines.get(lookup.instance.name);
  return nodes.instances
    .aliasesOf(identity)
    .map((alias) => machines.get(alias))
    .find(Boolean);
}

/** The tenant's Nodes beside its machines. Without its Nodes, the machines alone still show what is down. */
export function workerHealth({ machines, nodes, time, clock }: WorkersOptions): HealthSource {
  function workforce(): Workforce | undefined {
    if (machines.caches.some((cache) => trustedFor(cache, clock) === 0)) return undefined;
    const known = nodes && trustedFor(nodes.cache, clock) > 0 ? nodes : undefined;
    const joined = known?.cache.values().map((node) => ({ node, machine: machineOf(node, known, machines) })) ?? [];
    const taken = new Set(joined.map(({ machine }) => machine?.name));
    const workers = [
      ...joined.filter(({ node }) => known?.isManaged(node)).map((each) => ({ ...each, name: each.node.name })),
      ...machines.labelled().flatMap((machine) => (taken.has(machine.name) ? [] : { machine, name: machine.name })),
    ];
    return { workers, nodesKnown: known !== undefined, machines, now: time() };
  }

  const caches = [...machines.caches, ...(nodes ? [nodes.cache] : [])];
  return {
    changes: mergeLasting(machines.changes, nodes?.cache.changes ?? EMPTY, ...caches.map((each) => each.freshnesses)),
    problems() {
      const all = workforce();
      return all ? [...outagesOf(all), ...risksOf(all)] : [];
    },
    census() {
      const all = workforce();
      return all ? censusOf(all) : {};
    },
  };
}
