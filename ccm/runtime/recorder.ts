import type { Stored } from '../../informers/cache/store.ts';
import type { Notice } from '../../providers/terms.ts';

/** What an Event is about. Without a `kind` it is a Node or, with a namespace, a Service. */
export interface Subject extends Pick<Stored, 'name' | 'namespace' | 'uid'> {
  kind?: string;
  apiVersion?: string;
}

export interface Recorder {
  normal(subject: Subject, notice: Notice): void;
  warning(subject: Subject, notice: Notice): void;
}

/** Warnings about a state that lasts. Each is recorded when it begins, so an unchanged state makes no request. */
export class StandingWarnings {
  private readonly standing = new Map<string, { subject: Subject; notices: readonly Notice[] }>();

  constructor(private readonly recorder: Recorder) {}

  set(subject: Subject, notices: readonly Notice[], key: string): void {
    const before = this.standing.get(key);
    const known = before?.subject.uid === subject.uid ? before.notices : [];
    for (const notice of notices) {
      const stood = known.some(({ reason, message }) => reason === notice.reason && message === notice.message);
      if (!stood) this.recorder.warning(subject, notice);
    }
    if (notices.length > 0) this.standing.set(key, { subject, notices });
    else this.clear(key);
  }

  /** Records them all again, since Events expire. */
  repeat(): void {
    for (const { subject, notices } of this.standing.values())
      for (const notice of notices) this.recorder.warning(subject, notice);
  }

  clear(key: string): void {
    this.standing.delete(key);
  }
}
