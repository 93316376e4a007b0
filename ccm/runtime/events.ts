import type { ApiRequest } from '../../informers/api/api.ts';
import { keyOf, type Stored } from '../../informers/cache/store.ts';
import type { Client } from '../../informers/api/client.ts';
import type { Clock } from '../../informers/clock.ts';
import { Away, hasCode, isRefusal, messageOf } from '../../informers/api/errors.ts';
import type { Log } from '../../informers/log.ts';
import { pathOf } from '../../informers/api/resource.ts';
import type { Notice } from '../../providers/cloud.ts';
import { shortHash } from '../../providers/names.ts';
import { printable } from '../telemetry/printable.ts';
import type { QueueMetrics } from '../telemetry/metrics.ts';
import { WorkQueue } from './work-queue.ts';

/** A Node, or with a namespace a Service. */
export type Subject = Pick<Stored, 'name' | 'namespace' | 'uid'>;

export interface Recorder {
  normal(subject: Subject, notice: Notice): void;
  warning(subject: Subject, notice: Notice): void;
}

interface Entry extends Notice {
  subject: Subject;
  type: 'Normal' | 'Warning';
  count: number;
  failures: number;
  sentCount: number;
  sentAt: number;
  first: string;
  last: string;
}

export interface RecorderOptions {
  client: Client;
  identity: string;
  clock: Clock;
  log: Log;
  metrics: QueueMetrics;
  signal: AbortSignal;
}

const FOLD_INTERVAL = 10_000;
const MOST_TRIES = 4;
const REMEMBERED = 2048;
const LONGEST_MESSAGE = 1000;

/** Logs each notice, and writes it as an Event in the background. A repeat only raises the count of the first. */
export class EventRecorder implements Recorder {
  private readonly options: RecorderOptions;
  private readonly entries = new Map<string, Entry>();
  private readonly queue: WorkQueue;
  private warned = false;

  constructor(options: RecorderOptions) {
    this.options = options;
    this.queue = new WorkQueue({ ...options, name: 'events', workers: 2, reconcile: (name) => this.send(name) });
  }

  normal(subject: Subject, notice: Notice): void {
    this.record(subject, 'Normal', notice);
  }

  warning(subject: Subject, notice: Notice): void {
    this.record(subject, 'Warning', notice);
  }

  private record({ name, namespace, uid }: Subject, type: Entry['type'], { reason, message: text }: Notice): void {
    const { client, clock, log } = this.options;
    const subject = { name, namespace, uid };
    const message = printable(text).slice(0, LONGEST_MESSAGE);
    // The same on every replica and after a restart, so their repeats fold too.
    const eventName = `${name.slice(0, 200).replace(/[-.]+$/, '')}.${shortHash(`${uid} ${reason} ${message}`)}`;
    const now = new Date(clock.wall()).toISOString();
    const known = this.entries.get(eventName);
    const entry = known ?? {
      subject,
      type,
      reason,
      message,
      count: 0,
      failures: 0,
      sentCount: 0,
      sentAt: -Infinity,
      first: now,
      last: now,
    };
    const echo = known !== undefined && clock.wall() - Date.parse(known.last) < FOLD_INTERVAL * 2;
    const level = type === 'Normal' ? 'info' : echo ? 'debug' : 'warn';
    log[level](reason, { [namespace ? 'service' : 'node']: keyOf(subject), reason, detail: message });
    entry.count++;
    entry.last = now;
    this.entries.delete(eventName);
    this.entries.set(eventName, entry);
    if (this.entries.size > REMEMBERED) this.entries.delete(this.entries.keys().next().value ?? '');
    if (!client.dryRun) this.queue.add(eventName);
  }

  private async send(name: string): Promise<number | undefined> {
    const { clock, log } = this.options;
    const entry = this.entries.get(name);
    if (!entry || entry.sentCount === entry.count) return undefined;
    const wait = entry.sentAt + FOLD_INTERVAL - clock.now();
    if (wait > 0) return wait;
    try {
      await this.write(name, entry);
    } catch (error) {
      if (error instanceof Away) throw error;
      // Events are a courtesy, and the log has them all.
      if (!isRefusal(error) && ++entry.failures < MOST_TRIES) return FOLD_INTERVAL;
      if (!this.warned) log.warn('Cannot write Events', { cause: messageOf(error) });
      this.warned = true;
    }
    entry.failures = 0;
    entry.sentAt = clock.now();
    return undefined;
  }

  private async write(name: string, entry: Entry): Promise<void> {
    const { client, identity, signal } = this.options;
    const { subject, type, reason, message, first, last } = entry;
    const events = { group: '', version: 'v1', plural: 'events', namespace: subject.namespace ?? 'default' };
    // A server may throttle Events alone, and that must not stop our other requests.
    const write = (request: Omit<ApiRequest, 'signal'>): Promise<unknown> =>
      client.write({ ...request, refusalIsLocal: true, signal });
    if (entry.sentCount > 0) {
      const { count } = entry;
      const contentType = 'application/merge-patch+json';
      try {
        await write({ method: 'PATCH', path: pathOf(events, name), contentType, body: { count, lastTimestamp: last } });
        entry.sentCount = count;
        return;
      } catch (error) {
        // Events expire, after an hour by default.
        if (!hasCode(error, 404)) throw error;
      }
    }
    const body = {
      metadata: { name },
      involvedObject: { apiVersion: 'v1', kind: subject.namespace ? 'Service' : 'Node', ...subject },
      ...{ type, reason, message, count: entry.count, firstTimestamp: first, lastTimestamp: last },
      source: { component: 'kubevirt-ccm' },
      reportingComponent: 'kubevirt-ccm',
      reportingInstance: identity.slice(0, 128),
    };
    try {
      await write({ method: 'POST', path: pathOf(events), body });
      entry.sentCount = body.count;
    } catch (error) {
      if (!hasCode(error, 409) || entry.sentCount > 0) throw error;
      // An earlier process wrote it, so this is a repeat.
      entry.sentCount = 1;
      entry.count++;
      await this.write(name, entry);
    }
  }
}

/** Warnings about a state that lasts. Each is recorded when it begins, so an unchanged state makes no request. */
export class StandingWarnings {
  private readonly recorder: Recorder;
  private readonly standing = new Map<string, string[]>();

  constructor(recorder: Recorder) {
    this.recorder = recorder;
  }

  set(subject: Subject, notices: readonly Notice[], key = subject.name): void {
    const before = this.standing.get(key);
    const idOf = ({ reason, message }: Notice): string => `${subject.uid} ${reason} ${message}`;
    for (const notice of notices) if (!before?.includes(idOf(notice))) this.recorder.warning(subject, notice);
    if (notices.length > 0) this.standing.set(key, notices.map(idOf));
    else this.clear(key);
  }

  clear(key: string): void {
    this.standing.delete(key);
  }
}
