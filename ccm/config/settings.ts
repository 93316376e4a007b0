import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { SERVICE_ACCOUNT_FOLDER, type CredentialSource } from '../../informers/api/credentials.ts';
import type { Invocation } from './arguments.ts';
import { loadConfig, parseConfig } from './load.ts';
import type { Config } from './schema.ts';
import { UsageError } from './usage-error.ts';
import { featuresOf, type Features } from '../features.ts';
import { neverCrosses } from '../controllers/node/policy.ts';
import type { ElectionSettings } from '../runtime/election.ts';

/** Flags and cloud config, read once into one value. */
export interface Settings extends Invocation {
  config: Config;
  /** What is odd about the config without being wrong. */
  warnings: string[];
  features: Features;
  tenant: CredentialSource;
  infra: CredentialSource;
  /** Absent if the infra credentials are to say. */
  namespace?: string;
  election?: ElectionSettings;
}

/** A kubeconfig file if one is named, or else the Pod's own credentials if there are any. */
export function sourceFrom(
  path: string | undefined,
  env: NodeJS.ProcessEnv,
  context?: string,
): CredentialSource | undefined {
  if (path) return { kind: 'kubeconfig', paths: [path], context };
  return env.KUBERNETES_SERVICE_HOST && !context ? { kind: 'in-cluster', folder: SERVICE_ACCOUNT_FOLDER } : undefined;
}

/** Where kubectl would look. The controller itself never does: it must not write to whichever cluster is current. */
function usersKubeconfig(env: NodeJS.ProcessEnv, context: string | undefined): CredentialSource {
  const listed = env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  const home = join(homedir(), '.kube', 'config');
  const inCluster = listed.length === 0 && !existsSync(home) ? sourceFrom(undefined, env, context) : undefined;
  return inCluster ?? { kind: 'kubeconfig', paths: listed.length > 0 ? listed : [home], context };
}

function oddities({ host, maintenance }: Config, clusterName: string | undefined): string[] {
  const blocked = [...host.labels, ...host.taints].filter((key) => neverCrosses(key));
  const { deleteVMIAfterDrain, action } = maintenance;
  return [
    blocked.length > 0 && `host.labels or host.taints lists keys that are never copied: ${blocked.join(', ')}`,
    deleteVMIAfterDrain && action !== 'drain' && 'maintenance.deleteVMIAfterDrain does nothing without action: drain',
    deleteVMIAfterDrain && !clusterName && 'maintenance.deleteVMIAfterDrain does nothing without --cluster-name',
  ].filter((warning) => warning !== false);
}

export function settingsFrom(invocation: Invocation, env: NodeJS.ProcessEnv): Settings {
  const { flags } = invocation;
  const running = invocation.command === 'run';
  const path = flags['cloud-config'];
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
    ...invocation,
    config,
    warnings: [...warnings, ...oddities(config, flags['cluster-name'])],
    features: featuresOf(flags.controllers, config),
    tenant: { ...tenant, server: flags.master },
    infra,
    namespace: flags.namespace ?? (config.namespace || undefined),
    election: flags['leader-elect']
      ? {
          namespace: flags['leader-elect-resource-namespace'],
          name: flags['leader-elect-resource-name'],
          leaseDuration: flags['leader-elect-lease-duration'],
          renewDeadline: flags['leader-elect-renew-deadline'],
          retryPeriod: flags['leader-elect-retry-period'],
        }
      : undefined,
  };
}
