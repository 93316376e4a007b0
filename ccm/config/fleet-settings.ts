import type { CredentialSource } from '../../informers/api/credentials.ts';
import { UPSTREAM_LEASE } from '../runtime/lease.ts';
import type { Invocation } from './arguments.ts';
import { sourceFrom } from './credential-sources.ts';
import type { Flags } from './flags.ts';
import { loadFleetConfig, type Profiles } from './fleet.ts';
import { configFor, type Profile, type TenantName } from './profile.ts';
import type { Selector } from './selector.ts';
import { servingFrom } from './serving.ts';
import { tenantSettingsFrom, type Settings, type TenantSettings } from './settings.ts';
import { UsageError } from './usage-error.ts';

/** The flags and the fleet config of `fleet`, read once into one value. */
export interface FleetSettings extends Pick<Settings, 'ignored' | 'warnings' | 'serving' | 'log'> {
  profiles: Profiles;
  selector?: Selector;
  infra: CredentialSource;
  dryRun: boolean;
  forTenant(profile: Profile, tenant: TenantName): TenantSettings;
}

export const BESIDE_LEASE = 'kubevirt-ccm';
const LEFT_TO_UPSTREAM = ['-service-lb-controller', '-kubevirt_eps_controller'];

/** Flags that describe one tenant, and what takes their place. */
const OF_ONE_TENANT = {
  'cloud-config': "put its content under a profile's `config`",
  'cluster-name': "each tenant has its Cluster's name",
  namespace: "list namespaces under a profile's `namespaces`",
  master: "each tenant's address comes from its Secret",
};

/** What the per-tenant chart would run with, given this profile as its values. */
export function profileSettings(flags: Flags, profile: Profile, tenant: TenantName): TenantSettings {
  const common = tenantSettingsFrom(flags, configFor(profile, tenant));
  const settings = { ...common, configured: true, clusterName: tenant.name, ofCluster: true, clusterUID: tenant.uid };
  if (profile.mode === 'replace') return settings;
  const { election, controllers } = settings;
  return {
    ...settings,
    controllers: [...LEFT_TO_UPSTREAM, ...controllers],
    election: election.name === UPSTREAM_LEASE.name ? { ...election, name: BESIDE_LEASE } : election,
  };
}

/** For what deals with many tenants, which `who` names. */
export function oneTenantFaults({ given }: Invocation, who: string): string[] {
  return [
    ...Object.entries(OF_ONE_TENANT).map(
      ([name, instead]) => given.has(name) && `${who} takes no --${name}: ${instead}`,
    ),
    given.has('kubeconfig') &&
      given.has('infra-kubeconfig') &&
      `${who} takes one kubeconfig, the infra cluster's; each tenant's comes from its Secret`,
  ].filter((fault) => fault !== false);
}

export function fleetSettingsFrom(invocation: Invocation, env: NodeJS.ProcessEnv): FleetSettings {
  const { flags, ignored } = invocation;
  const path = flags['fleet-config'];
  // There is only one cluster for a kubeconfig to name, so either spelling will do.
  const infra = sourceFrom(flags['infra-kubeconfig'] ?? flags.kubeconfig, env, flags['infra-context'] ?? flags.context);
  const faults = [
    ...oneTenantFaults(invocation, 'fleet'),
    !path && '--fleet-config is required (an empty file gives one profile, default); see --help',
    !infra && 'no credentials for the infra cluster: give --infra-kubeconfig, or run in a Pod',
  ].filter((fault) => fault !== false);
  if (!path || !infra || faults.length > 0) throw new UsageError(...faults);

  return {
    ...loadFleetConfig(path),
    selector: flags['cluster-selector'],
    infra,
    dryRun: flags['dry-run'],
    forTenant: (profile, tenant) => profileSettings(flags, profile, tenant),
    ignored,
    serving: servingFrom(invocation, env),
    log: { format: flags['logging-format'], level: flags.v >= 4 ? 'debug' : 'info' },
  };
}
