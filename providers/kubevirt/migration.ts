import { randomUUID } from 'node:crypto';
import { identify, type RawObject, type Stored } from '../../informers/cache/store.ts';
import { OWN_PREFIX, shortHash } from '../names.ts';
import type { Labels } from '../terms.ts';
import { fields, text } from '../untrusted.ts';

export const MIGRATIONS = { group: 'kubevirt.io', version: 'v1', plural: 'virtualmachineinstancemigrations' };
/** On a migration that we made: why. */
export const PURPOSE_LABEL = `${OWN_PREFIX}migration`;
/** KubeVirt fails a migration whose target has been unschedulable for this many seconds. */
export const TARGET_TIMEOUT = 'kubevirt.io/migrationUnschedulablePodTimeoutSeconds';

export type Purpose = 'drain' | 'home' | 'repair';

export interface Migration extends Stored {
  vmiName: string;
  createdAt: number;
  phase: string;
  deleting: boolean;
  /** Absent if it is someone else's. */
  purpose?: string;
  /** It has a selector of its own for the target. */
  aimed: boolean;
  /** KubeVirt has been asked to give up on its target. */
  timed: boolean;
}

export const isOver = ({ phase }: Migration): boolean => phase === 'Succeeded' || phase === 'Failed';

export function trimMigration(raw: RawObject & { spec?: unknown; status?: unknown }): Migration {
  const { labels, annotations, creationTimestamp, deletionTimestamp } = raw.metadata ?? {};
  const { vmiName, addedNodeSelector } = fields(raw.spec);
  return {
    ...identify(raw),
    vmiName: text(vmiName),
    createdAt: Date.parse(String(creationTimestamp)),
    phase: text(fields(raw.status).phase),
    deleting: Boolean(deletionTimestamp),
    purpose: labels?.[PURPOSE_LABEL],
    aimed: Object.keys(fields(addedNodeSelector)).length > 0,
    timed: annotations?.[TARGET_TIMEOUT] !== undefined,
  };
}

export function newMigration(
  vmi: Stored,
  purpose: Purpose,
  addedNodeSelector?: Labels,
): { metadata: { name: string } } {
  const name = `${vmi.name.slice(0, 40).replace(/[-.]+$/, '')}-${purpose}-${shortHash(randomUUID())}`;
  const owner = { apiVersion: 'kubevirt.io/v1', kind: 'VirtualMachineInstance', name: vmi.name, uid: vmi.uid };
  const metadata = { name, labels: { [PURPOSE_LABEL]: purpose }, ownerReferences: [owner] };
  const spec = { vmiName: vmi.name, addedNodeSelector };
  return Object.assign({ apiVersion: 'kubevirt.io/v1', kind: 'VirtualMachineInstanceMigration', spec }, { metadata });
}
