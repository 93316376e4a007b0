import type { CredentialSource } from '../../informers/api/credentials.ts';
import type { Invocation } from './arguments.ts';
import { sourceFrom, usersKubeconfig } from './credential-sources.ts';
import { oneTenantFaults, profileSettings, type FleetSettings } from './fleet-settings.ts';
import { loadFleetConfig, parseFleetConfig } from './fleet.ts';
import type { Settings } from './settings.ts';
import { UsageError } from './usage-error.ts';

/** The flags and any fleet config of a command that is given `-A`, read once into one value. */
export interface OverviewSettings
  extends
    Pick<FleetSettings, 'profiles' | 'warnings' | 'selector' | 'forTenant' | 'log'>,
    Pick<Settings, 'output' | 'timeout' | 'question' | 'requireRunning'> {
  /** False if no fleet config was given, and `profiles` is only the default. */
  configured: boolean;
  infra: CredentialSource;
}

export function overviewSettingsFrom(invocation: Invocation, env: NodeJS.ProcessEnv): OverviewSettings {
  const { flags } = invocation;
  // Its advice for a fleet, to edit a profile, would not narrow the choice.
  if (flags.namespace) throw new UsageError('-A takes no --namespace; pick Clusters with --cluster-selector');
  const faults = oneTenantFaults(invocation, '-A');
  if (faults.length > 0) throw new UsageError(...faults);
  const path = flags['fleet-config'];
  const [file, context] = [flags['infra-kubeconfig'] ?? flags.kubeconfig, flags['infra-context'] ?? flags.context];
  return {
    ...(path ? loadFleetConfig(path) : parseFleetConfig('')),
    configured: path !== undefined,
    selector: flags['cluster-selector'],
    infra: (file ? sourceFrom(file, env, context) : undefined) ?? usersKubeconfig(env, context),
    forTenant: (profile, tenant) => profileSettings(flags, profile, tenant),
    log: { format: flags['logging-format'], level: flags.v >= 4 ? 'debug' : 'error' },
    output: flags.output,
    timeout: flags.timeout,
    question: { host: flags.host, zone: flags.zone },
    requireRunning: flags['require-running'],
  };
}
