import { existsSync } from 'node:fs';
import type { CredentialSource } from '../../informers/api/credentials.ts';
import { UPSTREAM_LEASE } from '../runtime/lease.ts';
import type { Invocation } from './arguments.ts';
import { sourceFrom, usersKubeconfig } from './credential-sources.ts';
import type { Flags } from './flags.ts';
import { loadFleetConfig, parseFleetConfig, type FleetConfig } from './fleet.ts';
import { configFor, type Profile, type TenantName } from './profile.ts';
import type { Selector } from './selector.ts';
import { commonSettingsFrom, tenantSettingsFrom, type CommonSettings, type TenantSettings } from './settings.ts';
import { UsageError } from './usage-error.ts';

/** For `fleet`, and for a command that reaches tenants through their Clusters. */
export interface FleetSettings extends CommonSettings, FleetConfig {
  invocation: Invocation;
  /** False if no fleet config was read, and `profiles` is only the default. */
  configured: boolean;
  cluster?: TenantName;
  selector?: Selector;
  infra: CredentialSource;
  dryRun: boolean;
  /** `installed` are the flags of the fleet that serves it, where that is another process. */
  forTenant: (profile: Profile, tenant: TenantName, installed?: Flags) => TenantSettings;
}

/** Where the chart mounts it, so that a command in the fleet's Pod needs no flag and no right to find it. */
const MOUNTED_CONFIG = '/etc/fleet/fleet-config';
export const BESIDE_LEASE = 'kubevirt-ccm';
const LEFT_TO_UPSTREAM = ['-service-lb-controller', '-kubevirt_eps_controller'];

/** Flags that describe one tenant, and what takes their place. */
const OF_ONE_TENANT = {
  'cloud-config': "put its content under a profile's `config`",
  'cluster-name': "each tenant has its Cluster's name",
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

/** A command takes the installed fleet's word for what runs and under which Lease, unless its own flags say. */
function inheriting({ flags, given }: Invocation, installed: Flags | undefined): Flags {
  const inherited = Object.entries(installed ?? {}).filter(
    ([name]) => /^(controllers|leader-elect|admission-bind-address)/.test(name) && !given.has(name),
  );
  return { ...flags, ...Object.fromEntries(inherited) };
}

export function fleetSettingsFrom(invocation: Invocation, env: NodeJS.ProcessEnv): FleetSettings {
  const { command, cluster, flags, given } = invocation;
  const serves = command === 'fleet';
  const who = serves ? 'fleet' : cluster ? 'NAMESPACE/CLUSTER' : '-A';
  const namespace = serves
    ? "list namespaces under a profile's `namespaces`"
    : 'name a Cluster as NAMESPACE/CLUSTER, or pick some with -A and --cluster-selector';
  const path = flags['fleet-config'] ?? (!serves && existsSync(MOUNTED_CONFIG) ? MOUNTED_CONFIG : undefined);
  // There is only one cluster for a kubeconfig to name, so either spelling will do.
  const [file, context] = [flags['infra-kubeconfig'] ?? flags.kubeconfig, flags['infra-context'] ?? flags.context];
  const infra = serves || file ? sourceFrom(file, env, context) : usersKubeconfig(env, context);
  const faults = [
    ...Object.entries({ ...OF_ONE_TENANT, namespace }).map(
      ([name, instead]) => given.has(name) && `${who} takes no --${name}: ${instead}`,
    ),
    given.has('kubeconfig') &&
      given.has('infra-kubeconfig') &&
      `${who} takes one kubeconfig, the infra cluster's; each tenant's comes from its Secret`,
    serves && !path && '--fleet-config is required (an empty file gives one profile, default); see --help',
    !infra && 'no credentials for the infra cluster: give --infra-kubeconfig, or run in a Pod',
  ].filter((fault) => fault !== false);
  if (!infra || faults.length > 0) throw new UsageError(...faults);

  return {
    ...commonSettingsFrom(invocation, env),
    ...(path ? loadFleetConfig(path) : parseFleetConfig('')),
    invocation,
    configured: path !== undefined,
    cluster,
    selector: flags['cluster-selector'],
    infra,
    dryRun: flags['dry-run'],
    forTenant: (profile, tenant, installed) => profileSettings(inheriting(invocation, installed), profile, tenant),
  };
}
