import type { Contender, ContenderName } from './contender.ts';
import type { Stage } from './stage.ts';

export type Unit = 'ms' | 'MiB' | 'requests' | 'cores' | 'count';
export type Report = (measure: string, unit: Unit, ...samples: number[]) => void;
/** `without` is the same cluster with no fleet, where there is no floor to compare with. */
export type Column = ContenderName | 'without';
export type ReportFor = (column: Column) => Report;

export interface Scenario {
  vms: number;
  hosts: number;
  /** For a long scenario, instead of --rounds. */
  rounds?: number;
  config?: Record<string, unknown>;
  /** Neither the floor nor a peer does this work. */
  onlyOurs?: boolean;
  /** One round, on a stage without Nodes or Services. */
  run: (stage: Stage, contender: Contender, report: Report) => Promise<void>;
}
