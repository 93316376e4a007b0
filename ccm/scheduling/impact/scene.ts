import type { PlacedMachine, WholeHost } from '../../../providers/placement.ts';
import type { Layout, Place } from '../layout.ts';
import type { IsHostLabel } from '../node-rule.ts';
import type { Workloads } from '../workloads.ts';

/** A Node, and the VM behind it. */
export interface Guest {
  node: string;
  machine: PlacedMachine;
  /** The Node as it would be on that host. */
  placeOn(host: WholeHost): Place;
}

/** All that `impact` has read. What follows from it is pure. */
export interface Scene {
  workloads: Workloads;
  /** The tenant's Nodes as they are. */
  layout: Layout;
  isHostLabel: IsHostLabel;
  guests: readonly Guest[];
  /** The tenant's or not: they may shun each other. */
  machines: readonly PlacedMachine[];
  hosts: readonly WholeHost[];
  /** By Node: its host's zone or, failing that, its own label. */
  zones: ReadonlyMap<string, string>;
}
