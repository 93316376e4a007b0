import type { Host } from './instances.ts';
import type { Labels } from './terms.ts';
import type { Fields } from './untrusted.ts';

// Where machines are, and where they could go.

/** With all of its labels and taints. */
export interface WholeHost extends Host {
  name: string;
  /** Whether a machine could start there now. */
  open: boolean;
  /** As in a Node's status. */
  capacity?: unknown;
}

/** What chooses a machine's next host, in the fields of a Pod's spec. Nothing in them has been checked. */
export interface NextPod {
  spec: Fields;
  /** A further node selector or node affinity that holds. */
  also?: Fields;
  /** One that may hold again, or may have been for its last move alone. */
  perhaps?: Fields;
}

export interface PlacedMachine {
  namespace: string;
  name: string;
  host: string;
  labels: Labels;
  /** The Pod that it runs in. Absent if none could be read, so that only its own rules are known. */
  launcher?: string;
  /** What an eviction asks for. `external` is left to the platform that made it, and `unattended` to nobody known. */
  eviction: 'migrate' | 'stop' | 'external' | 'unattended';
  migratable: boolean;
  /** Whether it starts again by itself. */
  restarts: boolean;
  migration: NextPod;
  restart: NextPod;
  /** The labels of its host, which it needs again wherever it migrates to. */
  cpuOf(host: Labels): Labels;
}
