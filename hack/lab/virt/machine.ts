import type { NodeSpec } from '../guests.ts';
import { CLUSTER_NAME } from '../kubevirt/definition.ts';
import { CREATED_BY, EPHEMERAL, MIGRATION_UID } from '../kubevirt/launcher.ts';
import type { VM, VMI, VMIMigration, VMISpec } from '../kubevirt/types.ts';
import type { KubernetesObject, V1Pod } from '../objects.ts';
import type { PoolSpec } from './settings.ts';
import type { State } from './state.ts';

export const hasFinished = ({ status }: { status?: { phase?: string } }): boolean =>
  status?.phase === 'Succeeded' || status?.phase === 'Failed';

/** What a test asked of a machine that its VM cannot say. */
export interface Wishes {
  /** Where its next launcher Pod goes, instead of where the scheduler would put it. */
  host?: string;
  /** A short-lived Pod comes first, as for a VM whose disks wait for their first consumer. */
  ephemeralProvisioning?: boolean;
  /** How its kubelet registers. false: it has none. */
  node?: (NodeSpec & { name?: string }) | false;
  /** How many of its next migrations fail while they copy memory. */
  failedMigrations?: number;
}

/** The VM, VMI, launcher Pods and migrations of one name, always as last seen. */
export class Machine {
  wishes: Wishes = {};
  /** The template from which its VMI was made. */
  started: VMISpec | undefined;
  /** The guest that its Node last heard from. */
  guest: { vmi: string | undefined; node: string; pool: PoolSpec } | undefined;
  /** What CAPK has done about its present eviction. */
  readonly capk = { submitted: false, cordoned: false };
  /** Whether it waits for something that no watch reports, such as time. */
  waiting = false;
  /** The UIDs of Pods whose processes have died. */
  readonly crashed = new Set<string | undefined>();
  private readonly waits = new Map<string, number>();

  constructor(
    readonly state: State,
    readonly namespace: string,
    readonly name: string,
  ) {}

  get vm(): VM | undefined {
    return this.state.vms.of(this.namespace, this.name).at(-1);
  }

  get vmi(): VMI | undefined {
    return this.state.vmis.of(this.namespace, this.name).at(-1);
  }

  /** Also those of earlier VMIs. */
  get allPods(): V1Pod[] {
    return this.state.pods.of(this.namespace, this.name);
  }

  get pods(): V1Pod[] {
    const uid = this.vmi?.metadata?.uid;
    return this.allPods.filter(({ metadata }) => metadata?.labels?.[CREATED_BY] === uid);
  }

  /** The Pod that holds the guest, or will. */
  get launcher(): V1Pod | undefined {
    const { nodeName: host, migrationState: last } = this.vmi?.status ?? {};
    const name = last?.targetNode === host ? last?.targetPod : last?.sourcePod;
    if (name) return this.pods.find(({ metadata }) => metadata?.name === name);
    return this.pods.findLast(
      ({ metadata, spec }) => !metadata?.annotations?.[EPHEMERAL] && (host === undefined || spec?.nodeName === host),
    );
  }

  get migrations(): VMIMigration[] {
    return this.state.migrations.of(this.namespace, this.name);
  }

  get pool(): PoolSpec | undefined {
    const cluster = (this.vmi ?? this.vm)?.metadata?.labels?.[CLUSTER_NAME];
    return this.state.pools.findLast((pool) => pool.namespace === this.namespace && pool.cluster === cluster);
  }

  /** Whether its guest really runs, whatever the VMI says. */
  get running(): boolean {
    const { launcher, vmi } = this;
    const alive = launcher?.status?.phase === 'Running' && !this.crashed.has(launcher.metadata?.uid);
    return alive && vmi?.status?.phase === 'Running';
  }

  targetOf({ metadata }: VMIMigration): V1Pod | undefined {
    return this.pods.find((pod) => pod.metadata?.labels?.[MIGRATION_UID] === metadata?.uid);
  }

  /** Kills its Pods' processes, on one host or on all. */
  crash(host?: string): void {
    for (const { metadata, spec } of this.allPods) {
      if (host === undefined || spec?.nodeName === host) this.crashed.add(metadata?.uid);
    }
    this.state.changed(this.namespace, this.name);
  }

  /** Whether this long has passed since it was first asked about this step of this object. */
  waited(duration: number, step: string, object?: KubernetesObject): boolean {
    const key = `${step} ${object?.metadata?.uid ?? ''}`;
    const since = this.waits.get(key) ?? performance.now();
    this.waits.set(key, since);
    const over = performance.now() - since >= duration;
    this.waiting ||= !over;
    return over;
  }

  /** The next `waited` for this step starts afresh. */
  resetWait(step: string, object?: KubernetesObject): void {
    this.waits.delete(`${step} ${object?.metadata?.uid ?? ''}`);
  }
}
