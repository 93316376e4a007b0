import { LRUCache } from 'lru-cache';
import type { Permission } from '../../informers/api/access.ts';
import type { ApiRequest } from '../../informers/api/api.ts';
import type { Client } from '../../informers/api/client.ts';
import { ApiError, Away, hasCode, isRefusal, messageOf } from '../../informers/api/errors.ts';
import { pathOf } from '../../informers/api/resource.ts';
import { keyOf } from '../../informers/cache/store.ts';
import type { Clock } from '../../informers/clock.ts';
import type { Log } from '../../informers/log.ts';
import { shortHash } from '../../providers/names.ts';
import type { Notice } from '../../providers/terms.ts';
import type { QueueMetrics } from '../telemetry/meter.ts';
import { printable } from '../telemetry/printable.ts';
import { done } from './outcome.ts';
import type { Recorder, Subject } from './recorder.ts';
import { WorkQueue } from './work-queue.ts';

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
  /** Without one, notices are only logged. */
  client?: Client;
  identity: string;
  onWarning?: (subject: Subject, notice: Notice) => void;
  clock: Clock;
  log: Log;
  metrics: QueueMetrics;
  signal: AbortSignal;
}

export const EVENTS = { group: '', version: 'v1', plural: 'events' };
export const EVENT_PERMISSION: Permission = {
  ...EVENTS,
  verbs: ['create', 'patch'],
  optional: 'Events are only logged',
};

const FOLD_INTERVAL = 10_000;
const MOST_TRIES = 4;
const REMEMBERED = 2048;
const LONGEST_MESSAGE = 1000;

/** Logs each notice, and writes it as an Event in the background. A repeat only raises the count of the first. */
export class EventRecorder implements Recorder {
  private readonly entries = new LRUCache<string, Entry>({ maxSize: REMEMBERED, sizeCalculation: () => 1 });
  private readonly queue: WorkQueue;
  private warned = false;

  constructor(private readonly options: RecorderOptions) {
    this.queue = new WorkQueue({
      ...options,
      name: 'events',
      workers: 2,
      reconcile: (name) => this.send(name).then(done),
    });
  }

  normal(subject: Subject, notice: Notice): void {
    this.record(subject, 'Normal', notice);
  }

  warning(subject: Subject, notice: Notice): void {
    this.record(subject, 'Warning', notice);
  }

  private record(about: Subject, type: Entry['type'], { reason, message: text }: Notice): void {
    const { client, clock, log } = this.options;
    const { name, namespace, uid, kind = namespace ? 'Service' : 'Node', apiVersion = 'v1' } = about;
    const subject = { apiVersion, kind, name, namespace, uid };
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
    log[level](reason, { [kind.toLowerCase()]: keyOf(subject), reason, detail: message });
    entry.count++;
    entry.last = now;
    this.entries.set(eventName, entry);
    if (client) this.queue.add(eventName);
    if (type === 'Warning') this.options.onWarning?.(subject, { reason, message });
  }

  private async send(name: string): Promise<number | undefined> {
    const { client, clock, log } = this.options;
    const entry = this.entries.get(name);
    if (!client || !entry || entry.sentCount === entry.count) return undefined;
    const wait = entry.sentAt + FOLD_INTERVAL - clock.now();
    if (wait > 0) return wait;
    try {
      await this.write(client, name, entry);
    } catch (error) {
      if (error instanceof Away) throw error;
      // Events are a courtesy, and the log has them all.
      if (!isRefusal(error) && ++entry.failures < MOST_TRIES)
        return Math.max(FOLD_INTERVAL, error instanceof ApiError ? (error.retryAfter ?? 0) : 0);
      if (!this.warned) log.warn('Cannot write Events', { cause: messageOf(error) });
      this.warned = true;
    }
    entry.failures = 0;
    entry.sentAt = clock.now();
    return undefined;
  }

  private async write(client: Client, name: string, entry: Entry): Promise<void> {
    const { identity, signal } = this.options;
    const { subject, type, reason, message, first, last } = entry;
    const events = { ...EVENTS, namespace: subject.namespace ?? 'default' };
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
      involvedObject: subject,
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
      await this.write(client, name, entry);
    }
  }
}
