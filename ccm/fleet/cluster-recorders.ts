import { Client } from '../../informers/api/client.ts';
import { childOf, type Clock } from '../../informers/clock.ts';
import type { Log } from '../../informers/log.ts';
import { EventRecorder } from '../runtime/events.ts';
import { newIdentity } from '../runtime/lease.ts';
import type { Recorder } from '../runtime/recorder.ts';
import type { QueueMetrics } from '../telemetry/meter.ts';
import type { InfraShare } from './infra-share.ts';

export interface ClusterRecordersOptions {
  /** Without it, notices are only logged. */
  infraShare?: InfraShare;
  metrics: QueueMetrics;
  clock: Clock;
  log: Log;
  signal: AbortSignal;
}

/** A queue of Events for each Cluster, so that none waits behind another's. It outlasts changes of the label. */
export class ClusterRecorders {
  private readonly identity = newIdentity();
  private readonly open = new Map<string, { recorder: Recorder; running: AbortController }>();

  constructor(private readonly options: ClusterRecordersOptions) {}

  for(cluster: string): Recorder {
    const known = this.open.get(cluster);
    if (known) return known.recorder;
    const { infraShare, metrics, clock, log, signal } = this.options;
    const running = childOf(signal);
    const client = infraShare && new Client({ api: infraShare.forEvents(cluster), clock });
    const recorder = new EventRecorder({
      client,
      identity: this.identity,
      metrics,
      clock,
      log,
      signal: running.signal,
    });
    this.open.set(cluster, { recorder, running });
    return recorder;
  }

  /** For a Cluster that is gone. */
  forget(cluster: string): void {
    this.open.get(cluster)?.running.abort();
    this.open.delete(cluster);
  }
}
