import type { Api } from '../../informers/api/api.ts';
import type { InformerOptions } from '../../informers/cache/informer.ts';
import type { MemoryBudget } from '../../informers/cache/memory-budget.ts';
import type { RawObject, Stored } from '../../informers/cache/store.ts';
import type { Source } from '../../informers/cache/view.ts';
import type { Clock } from '../../informers/clock.ts';
import type { Log } from '../../informers/log.ts';
import type { Cloud } from '../../providers/kubevirt/cloud.ts';
import type { CloudNeeds } from '../../providers/needs.ts';
import type { TenantSettings } from '../config/settings.ts';

/** A cache of the tenant's, less what the tenant supplies. */
export type WatchOptions<R, T, I extends string> = Omit<InformerOptions<R, T, I>, 'api' | 'clock' | 'log'>;

/** Builds something that a tenant's controllers share, such as a cache. It is called once for each tenant. */
export type SharedCache<T> = (context: TenantContext) => T;

/** What a shared cache or a controller gets from its tenant. */
export interface TenantContext {
  settings: TenantSettings;
  cloud: Cloud;
  api: Api;
  /** A cache that lives as long as the tenant, and counts for readiness. Only a shared cache may ask for one. */
  watch: <R extends RawObject, T extends Stored, I extends string = never>(
    options: WatchOptions<R, T, I>,
  ) => Source<T, I>;
  /** A cache that starts now, and that nobody waits for. */
  watchUntil: <R extends RawObject, T extends Stored, I extends string = never>(
    signal: AbortSignal,
    options: WatchOptions<R, T, I>,
  ) => Source<T, I>;
  /** In a process that serves many tenants. */
  budget?: MemoryBudget;
  /** There, it resolves once the tenants that were waiting to start have each had their turn. */
  yieldToStarts?: () => Promise<void>;
  use: <T>(cache: SharedCache<T>) => T;
  clock: Clock;
  log: Log;
  /** Ends the tenant; for a controller that needs the Lease, the term. */
  signal: AbortSignal;
}

/** A part of the cloud that the descriptor's needs ask for. */
export function needed<T>(part: T | undefined, name: keyof CloudNeeds): T {
  if (part === undefined) throw new Error(`no descriptor that is on needs the cloud's ${name}`);
  return part;
}
