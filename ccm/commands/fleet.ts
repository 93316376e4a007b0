import { rootController } from '../../informers/clock.ts';
import type { FleetSettings } from '../config/fleet-settings.ts';
import { configWarningsOf } from '../controllers/all.ts';
import { ANY_TENANT, Fleet } from '../fleet/fleet.ts';
import { FLEET_METRICS, isPerTenant, TENANT_LABELS } from '../fleet/metrics.ts';
import { connect } from '../tenant/connect.ts';
import { TENANT_METRICS } from '../tenant/tenant.ts';
import { serve, type ProcessEnvironment, type Program } from './serve.ts';

/** Serves every labelled Cluster. */
export function fleet(settings: FleetSettings, environment: ProcessEnvironment, stop: AbortSignal): Promise<void> {
  const { profiles, selector, dryRun, ignored, serving, warnings } = settings;
  const ofProfiles = [...profiles].flatMap(([name, profile]) =>
    configWarningsOf(settings.forTenant(profile, ANY_TENANT)).map((warning) => `profile "${name}": ${warning}`),
  );
  // The fleet's Lease is released after the stop.
  const connected = rootController();
  const program: Program = {
    about: { profiles: [...profiles.keys()].join(','), selector: selector?.text, dryRun: dryRun || undefined },
    config: { name: 'fleet config', warnings: [...warnings, ...ofProfiles] },
    ignored,
    serving,
    metrics: [...TENANT_METRICS, ...Object.values(FLEET_METRICS)],
    extraLabels: (metric) => (isPerTenant(metric) ? TENANT_LABELS : []),
    // A tenant's stuck reconcile restarts that tenant alone.
    diesIfStuck: false,
    create(options) {
      const api = connect('infra', settings.infra, { ...options, signal: connected.signal });
      return new Fleet({ ...options, settings, api, ownNamespace: () => api.namespace });
    },
  };
  return serve(program, environment, stop).finally(() => connected.abort());
}
