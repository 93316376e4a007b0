import type { Clock } from '../../informers/clock.ts';
import type { Notice } from '../../providers/terms.ts';
import { StandingWarnings, type Recorder, type Subject } from '../runtime/recorder.ts';
import type { Cluster } from './cluster.ts';

const MENTION_EVERY = 300_000;

/** What one Cluster's Events say. However much goes wrong in its tenant, they stay few. */
export class ClusterEvents {
  readonly standing: StandingWarnings;
  private readonly subject: Subject;
  private readonly mentionedAt = new Map<string, number>();

  constructor(
    { name, namespace, uid, apiVersion }: Cluster,
    private readonly recorder: Recorder,
    private readonly clock: Clock,
  ) {
    this.subject = { kind: 'Cluster', apiVersion, name, namespace, uid };
    this.standing = new StandingWarnings(recorder);
  }

  normal(notice: Notice): void {
    this.recorder.normal(this.subject, notice);
  }

  /** The fault that stands now, if any. */
  stand(notice: Notice | undefined): void {
    this.standing.set(this.subject, notice ? [notice] : [], 'fault');
  }

  /** A fault that may come often, or for many objects. One Warning for each reason stands for the rest. */
  mention(notice: Notice): void {
    const now = this.clock.now();
    if (now - (this.mentionedAt.get(notice.reason) ?? -Infinity) < MENTION_EVERY) return;
    this.mentionedAt.set(notice.reason, now);
    this.recorder.warning(this.subject, notice);
  }
}
