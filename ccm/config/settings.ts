import { existsSync } from 'node:fs';
import type { Rate } from '../../informers/api/bucket.ts';
import type { CredentialSource } from '../../informers/api/credentials.ts';
import type { ElectionSettings } from '../runtime/election.ts';
import type { LogSettings } from '../telemetry/log.ts';
import type { ServingSettings } from '../telemetry/servers.ts';
import type { Invocation } from './arguments.ts';
import { sourceFrom, usersKubeconfig } from './credential-sources.ts';
import type { Flags } from './flags.ts';
import { loadConfig, parseConfig } from './load.ts';
import type { Config } from './schema.ts';
import { servingFrom } from './serving.ts';
import { UsageError } from './usage-error.ts';

/** How one tenant is served. */
export interface TenantSettings {
  config: Config;
  /** False if no cloud config was given, and `config` is only the defaults. */
  configured: boolean;
  /** Set only if the operator gave one. */
  clusterName?: string;
  /** Its name and infra namespace are a Cluster's, and so are not for a flag or the config to correct. */
  ofCluster?: boolean;
  clusterUID?: string;
  /** Entries of `*`, `name` and `-name`. */
  controllers: readonly string[];
  /** Whether the process serves the webhooks. */
  admission?: boolean;
  dryRun: boolean;
  workers: { nodes: number; services: number };
  /** For each controller's requests to the tenant. */
  tenantRate?: Rate;
  /** For all that the tenant's Services cause on the infra cluster. */
  infraRate?: Rate;
  /** Without `elect`, the Lease only names a metric. */
  election: ElectionSettings & { elect: boolean };
  /** 0: a standby never writes. */
  standbyDelay: number;
}

/** What the flags say, however the tenants are named. Nothing below this folder knows a flag's spelling. */
export interface CommonSettings {
  /** Flags of the Go controller that were given and mean nothing here. */
  ignored: readonly string[];
  serving: ServingSettings;
  /** Of the commands that look and exit. */
  timeout: number;
  /** What `impact` is asked about. */
  question: { hosts?: string[]; zone?: string };
  /** Of `status`. */
  check: boolean;
  /** Of `doctor`. */
  requireRunning: boolean;
  cleanup: { yes: boolean; services: boolean };
}

/** Those, and the one tenant that flags and a cloud config describe. */
export interface Settings extends CommonSettings {
  /** What is odd about the config without being wrong. */
  warnings: readonly string[];
  tenant: TenantSettings;
  credentials: { tenant: CredentialSource; infra: CredentialSource };
  /** Absent if the infra credentials are to say. */
  namespace?: string;
}

const rateOf = (qps = 0, burst = 0): Rate | undefined => (qps > 0 ? { qps, burst: Math.max(1, burst) } : undefined);

export function tenantSettingsFrom(flags: Flags, config: Config): TenantSettings {
  return {
    config,
    configured: flags['cloud-config'] !== undefined,
    clusterName: flags['cluster-name'],
    controllers: flags.controllers,
    admission: flags['admission-bind-address'] !== 'off',
    dryRun: flags['dry-run'],
    workers: { nodes: flags['concurrent-node-syncs'], services: flags['concurrent-service-syncs'] },
    tenantRate: rateOf(flags['kube-api-qps'], flags['kube-api-burst']),
    infraRate: rateOf(flags['infra-api-qps'], flags['infra-api-burst']),
    election: {
      elect: flags['leader-elect'],
      namespace: flags['leader-elect-resource-namespace'],
      name: flags['leader-elect-resource-name'],
      leaseDuration: flags['leader-elect-lease-duration'],
      renewDeadline: flags['leader-elect-renew-deadline'],
      retryPeriod: flags['leader-elect-retry-period'],
    },
    standbyDelay: flags['standby-init-delay'],
  };
}

export function logSettingsFrom({ command, flags }: Invocation): LogSettings {
  // The other commands report faults in their own output.
  const usual = command === 'run' || command === 'fleet' ? 'info' : 'error';
  return { format: flags['logging-format'], level: flags.v >= 4 ? 'debug' : usual };
}

export function commonSettingsFrom(invocation: Invocation, env: NodeJS.ProcessEnv): CommonSettings {
  const { flags, ignored } = invocation;
  return {
    ignored,
    serving: servingFrom(invocation, env),
    timeout: flags.timeout,
    question: { hosts: flags.host, zone: flags.zone },
    check: flags.check,
    requireRunning: flags['require-running'],
    cleanup: { yes: flags.yes, services: flags.services },
  };
}

export function settingsFrom(invocation: Invocation, env: NodeJS.ProcessEnv): Settings {
  const { flags } = invocation;
  const running = invocation.command === 'run';
  const path = flags['cloud-config'];
  const forFleet = ['fleet-config', 'cluster-selector'].find((name) => invocation.given.has(name));
  if (forFleet) throw new UsageError(`--${forFleet} is for the command fleet, -A and NAMESPACE/CLUSTER; see --help`);
  if (running && !path)
    throw new UsageError('--cloud-config is required (an empty file gives the defaults); see --help');
  const { config, warnings } = path ? loadConfig(path) : parseConfig('');

  const resolve = (file: string | undefined, context: string | undefined): CredentialSource | undefined =>
    running || file ? sourceFrom(file, env, context) : usersKubeconfig(env, context);
  const tenant = resolve(flags.kubeconfig, flags.context);
  // On a laptop, the config's path is one inside the Pod: a context that is asked for is looked for where kubectl would.
  const configured = !running && flags['infra-context'] && !existsSync(config.kubeconfig) ? '' : config.kubeconfig;
  const infra = resolve(flags['infra-kubeconfig'] ?? configured, flags['infra-context']);
  if (!tenant || !infra) {
    throw new UsageError(
      ...(tenant ? [] : ['no credentials for the tenant: give --kubeconfig, or run in a Pod']),
      ...(infra ? [] : ['no credentials for the infra cluster: set `kubeconfig` in the cloud config, or run in a Pod']),
    );
  }

  return {
    ...commonSettingsFrom(invocation, env),
    warnings,
    tenant: tenantSettingsFrom(flags, config),
    credentials: { tenant: { ...tenant, server: flags.master }, infra },
    namespace: flags.namespace ?? (config.namespace || undefined),
  };
}
