import type { Permission } from '../../informers/api/access.ts';
import type { Client } from '../../informers/api/client.ts';
import type { CloudNeeds } from '../../providers/needs.ts';
import type { Condition } from '../config/condition.ts';
import type { TenantSettings } from '../config/settings.ts';
import type { Controller } from '../runtime/controller.ts';
import type { Report } from '../runtime/effects.ts';
import type { Terms } from '../runtime/election.ts';
import type { SharedCache, TenantContext } from '../state/context.ts';
import type { Meter, Metric, SetGauge } from '../telemetry/meter.ts';
import type { HealthSource } from './health/health.ts';

export interface ControllerContext extends Omit<TenantContext, 'watch'> {
  /** To the tenant, with a rate limit of this controller's own. */
  client: Client;
  /** For a new Node: room is kept for its requests. */
  urgentClient: Client;
  terms: Terms;
  meter: Meter;
  /** For what is done outside a reconcile. */
  report: (report: Report) => void;
}

/** What a controller needs while it is on. The charts' roles are generated from these. */
export interface Need {
  /** Only if this holds, or one of these. */
  when?: Condition | readonly Condition[];
  /** The program can do without it, and the charts grant it: always, or by the value of this name under `rbac`. */
  chartOnly?: true | string;
  sharedCaches?: readonly SharedCache<unknown>[];
  /** It comes to permissions on the infra cluster. */
  cloud?: CloudNeeds;
  /** On the tenant. */
  permissions?: readonly Permission[];
}

/** All that is known of a controller outside its folder. Wiring, `--controllers` and `doctor` derive from it. */
export interface ControllerDescriptor {
  /** Its queue's name in logs and metrics. */
  name: string;
  /** For `--controllers`: the Go controller's name, then the short one that other providers take. */
  aliases: readonly string[];
  on: Condition;
  /** If so, it is made afresh for each term as leader, and does not exist on a standby. */
  needsLease: boolean;
  workers: keyof TenantSettings['workers'];
  needs: readonly Need[];
  metrics: readonly Metric[];
  /** Settings that are valid, and probably not what was meant. */
  configWarnings?(settings: TenantSettings): string[];
  /** Reports what the caches show, so that a standby says the same as the leader. It is called even while off. */
  measure?(built: <T>(cache: SharedCache<T>) => T | undefined, set: SetGauge): void;
  /** Its part in the tenant's health, which `status`, `doctor`, the report and the metrics then show. */
  health?(context: TenantContext): HealthSource;
  create(context: ControllerContext): Controller;
}
