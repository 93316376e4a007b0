import type { Cluster } from '../lab/cluster.ts';
import type { Simulator } from '../lab/simulator.ts';

/** One tenant, and its namespace on the infra cluster. */
export interface Site {
  infra: Cluster;
  tenant: Cluster;
  namespace: string;
  sim: Simulator;
  /** Of the names of its VMs and of its hosts. Another tenant's VMs may have the same, in another namespace. */
  prefixes: { vms: string; hosts: string };
  /** Those that its series have in a replica's metrics. */
  labels: Record<string, string>;
}

/** Does one thing, and says what. */
export type Action = () => Promise<string>;

/** Ordinary changes, and the record of them. Its choices depend on the seed alone, never on what it reads. */
export interface Workload {
  setUp(): Promise<void>;
  /** What can be done now. A step does one action of one workload. */
  actions(): Action[];
  /** Makes changes of which the restore of this cluster is about to undo its share. */
  changeBeforeRestore?(restored: Cluster): Promise<void>;
  /** Undoes whatever would keep the clusters from settling. */
  calm?(): Promise<void>;
}

export type Violation = (what: string) => void;

export interface Check {
  /** Starts to look out for what must never happen. */
  watch(violated: Violation): Promise<void> | void;
  /** What is not yet as it must be once the faults have ended. `last` is for what is too slow to wait for each time. */
  differences(last: boolean): Promise<string[]>;
  /** Called when no check has a difference left. */
  settled?(): Promise<void>;
  /** How much it has checked. */
  summary(): string;
}
