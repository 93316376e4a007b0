import type { Clock } from '../../informers/clock.ts';
import type { Notice } from '../../providers/terms.ts';
import type { Recorder, Subject } from '../runtime/recorder.ts';
import type { Cluster } from './cluster.ts';

/** Events expire, after an hour by default. */
const REPEAT_AFTER = 1_800_000;
const MENTION_EVERY = 300_000;

/** What one Cluster's Events say. However much goes wrong in its tenant, they stay few. */
export class ClusterEvents {
  private readonly subject: Subject;
  private readonly recorder: Recorder;
  private readonly clock: Clock;
  private readonly mentionedAt = new Map<string, number>();
  private standing?: { notice: Notice; at: number };

  constructor({ name, namespace, uid, apiVersion }: Cluster, recorder: Recorder, clock: Clock) {
    this.subject = { kind: 'Cluster', apiVersion, name, namespace, uid };
    this.recorder = recorder;
    this.clock = clock;
  }

  normal(notice: Notice): void {
    this.recorder.normal(this.subject, notice);
  }

  /** The fault that stands now, if any. It is recorded when it begins, and again before its Event expires. */
  stand(notice: Notice | undefined): void {
    const { standing } = this;
    const now = this.clock.now();
    if (standing && standing.notice.message === notice?.message && now - standing.at < REPEAT_AFTER) return;
    this.standing = notice && { notice, at: now };
    if (notice) this.recorder.warning(this.subject, notice);
  }

  /** A fault that may come often, or for many objects. One Warning for each reason stands for the rest. */
  mention(notice: Notice): void {
    const now = this.clock.now();
    if (now - (this.mentionedAt.get(notice.reason) ?? -Infinity) < MENTION_EVERY) return;
    this.mentionedAt.set(notice.reason, now);
    this.recorder.warning(this.subject, notice);
  }
}
