import type { Permission } from '../../informers/api/access.ts';
import type { Api } from '../../informers/api/api.ts';
import type { Client } from '../../informers/api/client.ts';
import type { InformerOptions } from '../../informers/cache/informer.ts';
import type { RawObject, Stored } from '../../informers/cache/store.ts';
import type { Source } from '../../informers/cache/view.ts';
import type { Clock } from '../../informers/clock.ts';
import type { Log } from '../../informers/log.ts';
import type { Cloud, CloudNeeds } from '../../providers/cloud.ts';
import type { Config } from '../config/schema.ts';
import type { TenantSettings } from '../config/settings.ts';
import type { Controller } from '../runtime/controller.ts';
import type { Report } from '../runtime/effects.ts';
import type { Terms } from '../runtime/election.ts';
import type { Meter, Metric, SetGauge } from '../telemetry/meter.ts';

/** A cache of the tenant's, less what the tenant supplies. */
export type WatchOptions<R, T, I extends string> = Omit<InformerOptions<R, T, I>, 'api' | 'clock' | 'log'>;

/** Builds something that a tenant's controllers share, such as a cache. It is called once for each tenant. */
export type SharedCache<T> = (context: TenantContext) => T;

/** What a part or a controller gets from its tenant. */
export interface TenantContext {
  settings: TenantSettings;
  cloud: Cloud;
  api: Api;
  /** A cache that lives as long as the tenant, and counts for readiness. Only a part may ask for one. */
  watch: <R extends RawObject, T extends Stored, I extends string = never>(
    options: WatchOptions<R, T, I>,
  ) => Source<T, I>;
  /** A cache that starts now, and that nobody waits for. */
  watchUntil: <R extends RawObject, T extends Stored, I extends string = never>(
    signal: AbortSignal,
    options: WatchOptions<R, T, I>,
  ) => Source<T, I>;
  use: <T>(part: SharedCache<T>) => T;
  clock: Clock;
  log: Log;
  /** Ends the tenant; for a controller that needs the Lease, the term. */
  signal: AbortSignal;
}

/** What a tenant may hold beside its caches, in a process that serves many. */
export interface MemoryShare {
  /** The bytes of its budget that the caches leave. */
  spare(): number;
  /** Runs a job that holds much. Only a few do at once, of all tenants. */
  inTurn<T>(signal: AbortSignal, job: () => Promise<T>): Promise<T>;
}

export interface ControllerContext extends Omit<TenantContext, 'watch'> {
  /** To the tenant, with a rate limit of this controller's own. */
  client: Client;
  /** For a new Node: room is kept for its requests. */
  urgentClient: Client;
  terms: Terms;
  memory?: MemoryShare;
  meter: Meter;
  /** For what is done outside a reconcile. */
  report: (report: Report) => void;
}

export interface Needs {
  sharedCaches: readonly SharedCache<unknown>[];
  cloud: CloudNeeds;
  /** On the tenant. */
  permissions: readonly Permission[];
}

/** All that is known of a controller outside its folder. Wiring, `--controllers` and `doctor` derive from it. */
export interface ControllerDescriptor {
  /** Its queue's name in logs and metrics. */
  name: string;
  /** For `--controllers`: the Go controller's name, then the short one that other providers take. */
  aliases: readonly string[];
  isOn(config: Config): boolean;
  /** If so, it is made afresh for each term as leader, and does not exist on a standby. */
  needsLease: boolean;
  workers: keyof TenantSettings['workers'];
  needs(config: Config): Needs;
  metrics: readonly Metric[];
  /** Settings that are valid, and probably not what was meant. */
  configWarnings?(settings: TenantSettings): string[];
  /** Reports what the caches show, so that a standby says the same as the leader. It is called even while off. */
  measure?(built: <T>(part: SharedCache<T>) => T | undefined, set: SetGauge): void;
  create(context: ControllerContext): Controller;
}

/** A part of the cloud that the descriptor's needs ask for. */
export function needed<T>(part: T | undefined, name: keyof CloudNeeds): T {
  if (part === undefined) throw new Error(`no descriptor that is on needs the cloud's ${name}`);
  return part;
}
