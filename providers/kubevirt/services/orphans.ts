import type { Current, Evidence } from '../../../informers/cache/freshness.ts';
import { Writer } from '../../../informers/cache/writer.ts';
import type { OrphanStep } from '../../load-balancers.ts';
import { isClosed, ORPHANED_AT_ANNOTATION, type InfraService } from './infra-service.ts';
import { reaimed } from './ports.ts';

/** Timers cannot wait for weeks. */
const LONGEST_WAIT = 3_600_000;

/** What is due for an infra Service that is known to be nobody's. `deleteAfter` is 0 for never. */
export function orphanStep(service: InfraService, now: number, deleteAfter: number): OrphanStep {
  const { orphanedAt, deleting } = service;
  if (orphanedAt === undefined || !isClosed(service)) return { step: 'close' };
  if (deleteAfter === 0 || deleting) return { step: 'wait' };
  const left = orphanedAt + deleteAfter - now;
  return left > 0 ? { step: 'wait', again: Math.min(left, LONGEST_WAIT) } : { step: 'delete' };
}

export interface OrphanOptions {
  writer: Writer<InfraService>;
  /** That it is nobody's. */
  because: Evidence;
  /** By the infra cluster's clock. */
  now: number;
  deleteAfter: number;
  signal: AbortSignal;
}

/** Takes the step that is due, and resolves with it. A closed Service keeps its address, and its ports lead nowhere. */
export async function settleOrphan(
  service: Current<InfraService>,
  { writer, because, now, deleteAfter, signal }: OrphanOptions,
): Promise<OrphanStep> {
  const due = orphanStep(service, now, deleteAfter);
  if (due.step === 'delete') await writer.remove(service, because, signal);
  if (due.step === 'close') {
    const annotations = { [ORPHANED_AT_ANNOTATION]: new Date(now).toISOString() };
    const patch = { metadata: { annotations }, spec: { ports: reaimed(service.ports, {}) } };
    await writer.patch(service, patch, signal, { meaning: 'close' });
  }
  return due;
}
