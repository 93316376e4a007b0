// A tenant's machines as the infra cluster alone shows them, so also while the tenant is down.
import type { Observable } from 'rxjs';
import type { CacheStatus } from '../informers/cache/view.ts';
import type { Host, Instance } from './instances.ts';
import { fields } from './untrusted.ts';

export interface MachineInstance extends Instance {
  /** KubeVirt says so, as when it is paused or its host is dead. */
  unready: boolean;
  failed?: true;
  /** It must live-migrate, and cannot. */
  blocksDrains?: true;
  /** See `hostRulesIn`. */
  hostRules?: string;
}

export interface Machine {
  name: string;
  /** It is labelled as one. */
  worker: boolean;
  createdAt: number;
  deleting: boolean;
  /** `halted`: its owner has stopped it. `idle`: it has stopped, and only its owner would start it. */
  stopped?: 'halted' | 'idle';
  instance?: MachineInstance;
}

export interface Machines {
  readonly namespace: string;
  /** Those without which nothing here can be trusted. */
  readonly caches: readonly CacheStatus[];
  /** Fires when one of them changes, or a host under one. */
  readonly changes: Observable<unknown>;
  /** Those with the cluster's label. */
  labelled(): Machine[];
  get(name: string): Machine | undefined;
  host(name: string): Host | undefined;
  /** Every host that can run machines, whether it is open just now or not. Nothing if hosts cannot be listed. */
  hosts(): readonly (Host & { name: string })[] | undefined;
  /** What decides which hosts it can go to: its launcher Pod's rules or, with no Pod to read, its own. */
  hostRulesOf(instance: MachineInstance): string | undefined;
}

/** The selector, required node affinity and tolerations of a Pod or a VMI. As JSON they are small, and easy to compare. */
export function hostRulesIn(spec: unknown): string | undefined {
  const { nodeSelector, affinity, tolerations } = fields(spec);
  const { requiredDuringSchedulingIgnoredDuringExecution: required } = fields(fields(affinity).nodeAffinity);
  if (!nodeSelector && !required && !tolerations) return undefined;
  const nodeAffinity = { requiredDuringSchedulingIgnoredDuringExecution: required };
  return JSON.stringify({ nodeSelector, affinity: required && { nodeAffinity }, tolerations });
}
