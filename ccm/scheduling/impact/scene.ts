import type { PlacedMachine, WholeHost } from '../../../providers/placement.ts';
import type { Place } from '../layout.ts';
import type { Pod } from '../pod.ts';
import type { Snapshot } from '../stranded.ts';
import type { Volume } from '../volume.ts';

/** What our webhooks do for a VM when its host is drained. */
export interface Protection {
  /** It migrates only to hosts on which nothing is stranded, and otherwise prefers its zone. */
  holdsZone: boolean;
  /** If it stops, its Node is drained first, in its turn. */
  drainsNode: boolean;
  /** What the platform does with a VM that is left to it, and can migrate. */
  external: 'stops' | 'migrates';
}

/** A Node, and the VM behind it. */
export interface Guest {
  node: string;
  machine: PlacedMachine;
  protection?: Protection;
  /** The Node as it would be on that host. */
  placeOn(host: WholeHost): Place;
}

/** All that `impact` has read. What follows from it is pure. */
export interface Scene extends Snapshot {
  guests: readonly Guest[];
  /** The tenant's or not: they may shun each other. */
  machines: readonly PlacedMachine[];
  hosts: readonly WholeHost[];
  /** The whole infra cluster's, where they may be read. */
  neighbours: { pods?: readonly Pod[]; volumes?: readonly Volume[] };
  /** By Node: its host's zone or, failing that, its own label. */
  zones: ReadonlyMap<string, string>;
}
