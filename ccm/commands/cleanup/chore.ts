import type { Evidence } from '../../../informers/cache/freshness.ts';

export interface Subject {
  kind:
    | 'Node'
    | 'VirtualMachine'
    | 'VirtualMachineInstance'
    | 'VirtualMachineInstanceMigration'
    | 'Service'
    | 'InfraService';
  /** With its namespace, for a tenant's Service. */
  name: string;
}

/** What is ours on one object, and the way to remove it. */
export interface Chore extends Subject {
  remove: string[];
  /** `idle`: that no controller is at work. It rejects unless all is gone. */
  run(idle: Evidence, signal: AbortSignal): Promise<void>;
}

/** Something that stays, though one might expect it to go. */
export interface Kept extends Subject {
  why: string;
}

/** What was found among one kind of object. */
export interface Found {
  chores: Chore[];
  kept: Kept[];
  /** What could not be read, so that there may be more. */
  unknown: string[];
  /** Why nothing at all may be removed. */
  refusals: string[];
}

export const found = (some: Partial<Found> = {}): Found => ({
  chores: [],
  kept: [],
  unknown: [],
  refusals: [],
  ...some,
});
