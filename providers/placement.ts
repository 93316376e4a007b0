import type { Host } from './instances.ts';
import type { Labels } from './terms.ts';

// Where machines are, and where they could go. These are live reads, since caches keep too little to tell.

/** The field of a node affinity that holds its preferences. */
export const PREFERRED = 'preferredDuringSchedulingIgnoredDuringExecution';

/** With all of its labels and taints. */
export interface WholeHost extends Host {
  name: string;
  /** Whether a machine could start there now. */
  open: boolean;
}

/**
 * What a drain of its host does to a machine. `waits`: it stops once someone has drained its Node. `blocks`: it must
 * migrate, and cannot.
 */
export type OnDrain = 'migrates' | 'waits' | 'stops' | 'blocks';

export interface PlacedMachine {
  name: string;
  host: string;
  labels: Labels;
  onDrain: OnDrain;
  /** Whether it starts again by itself. */
  restarts: boolean;
  /** What chooses its next host, in the fields of a Pod's spec. Nothing in it has been checked. */
  scheduling: unknown;
}

export interface Placements {
  /** Those that run now, in the tenant's infra namespace. */
  machines(signal: AbortSignal): Promise<PlacedMachine[]>;
  hosts(signal: AbortSignal): Promise<WholeHost[]>;
  host(name: string, signal: AbortSignal): Promise<WholeHost | undefined>;
}
