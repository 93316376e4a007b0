import type { Api } from '../api.ts';
import type { NodeSpec } from '../guests.ts';
import type { Settings as Shared } from '../kubevirt/types.ts';

/** In milliseconds. KubeVirt's or CAPK's own value is in brackets. */
export interface Durations {
  /** From a Pod's binding until it runs. */
  podStart: number;
  /** From a Running VMI until its kubelet reports. */
  guestBoot: number;
  /** From a Pod's deletion until its guest has stopped. */
  shutdown: number;
  /** From a guest's end until its Node is NotReady (45 s). A guest that is back sooner never shows as NotReady. */
  nodeLost: number;
  /** From a VMI's going until its VM gets the next. */
  restart: number;
  /** The copying of memory. */
  migration: number;
  /** How long a migration's target may be Pending (300 s). */
  pendingTarget: number;
  /** The wait after a failed evacuation, which doubles with each further failure (20 s). */
  backoff: number;
  /** How long CAPK drains a Node before it deletes the VMI regardless (600 s). */
  capkDrain: number;
}

export interface Settings extends Omit<Shared, 'launcherPods'> {
  durations: Durations;
  migrationsPerHost: number;
  migrationsPerCluster: number;
  /** Who acts on an evicted VMI whose strategy is External: nobody, CAPK up to v0.11, or a CAPK that migrates first. */
  capk: 'none' | 'old' | 'new';
}

export interface PoolSpec extends Partial<Pick<Settings, 'capk' | 'podNetwork'>> {
  namespace: string;
  /** The cluster-name label of its VMs. */
  cluster: string;
  /** Where its guests register. Without it they do not. */
  tenant?: Api;
  /** How its kubelets register, unless a VM says otherwise. */
  node?: NodeSpec;
}

export type Options = Partial<Omit<Settings, 'durations'>> & { durations?: Partial<Durations> };

export const settingsOf = ({ durations, ...rest }: Options): Settings => ({
  evictionStrategy: 'None',
  writesEvictionStrategy: true,
  rolloutStrategy: 'LiveUpdate',
  podNetwork: '10.244',
  migrationsPerHost: 2,
  migrationsPerCluster: 5,
  capk: 'none',
  ...rest,
  durations: {
    podStart: 50,
    guestBoot: 200,
    shutdown: 200,
    nodeLost: 100,
    restart: 100,
    migration: 300,
    pendingTarget: 10_000,
    backoff: 1000,
    capkDrain: 20_000,
    ...durations,
  },
});
