import type { Permission } from '../informers/api/access.ts';
import type { Downtimes } from './downtimes.ts';
import type { Host, Instances } from './instances.ts';
import type { KeptZones } from './kept-zones.ts';
import type { ClusterVms } from './kubevirt/cluster-vms.ts';
import type { Endpoints, LoadBalancers } from './load-balancers.ts';
import type { Machines } from './machines.ts';
import type { Placements } from './placement.ts';

// What controllers may know of a cloud. Questions are answered from caches; streams say which answers changed.

/** What controllers ask of a cloud. Nothing else is watched, and no other permission is needed. */
export interface CloudNeeds {
  instances?: boolean;
  /** VMs, which tell a stopped machine from a deleted one. */
  machines?: boolean;
  restarts?: boolean;
  /** To have machines prefer a zone. It takes `machines` too. */
  keepsZones?: boolean;
  /** To know whether a guest has really stopped. It takes `machines` too. */
  downtimes?: boolean;
  hosts?: boolean;
  /** To keep records on VMs and to migrate them. It takes `machines` and `hosts` too. */
  steers?: boolean;
  /** To know of load balancers. */
  readLoadBalancers?: boolean;
  /** To make and remove them. */
  loadBalancers?: boolean;
  endpoints?: boolean;
}

/** All that any of them needs. */
export function allNeeds(each: readonly CloudNeeds[]): CloudNeeds {
  return Object.fromEntries(each.flatMap((needs) => Object.entries(needs).filter(([, value]) => value === true)));
}

/** One tenant's view of the infra cluster. A part is there only if it is needed. */
export interface Cloud {
  readonly instances?: Instances;
  /** There whenever `instances` is. */
  readonly placements?: Placements;
  readonly machines?: Machines;
  /** Always there, so that what `keepsZones` did can be undone without it. */
  readonly keptZones: KeptZones;
  readonly vms: ClusterVms;
  readonly downtimes?: Downtimes;
  readonly loadBalancers?: LoadBalancers;
  readonly endpoints?: Endpoints;
  /** The wall time by the infra cluster's clock. */
  time(): number;
  /** Resolves once hosts that are read one by one have each been tried. */
  hostsRead(): Promise<void>;
  /** Every host that has been read, by name. */
  hosts(): Map<string, Host>;
  /** What the needs come to on the infra cluster. */
  permissions(): Permission[];
  /** Whether the infra cluster serves the provider's API at all. */
  isInstalled(signal: AbortSignal): Promise<boolean>;
}
