import type { Clock } from '../../../informers/clock.ts';
import type { ClusterVms } from '../../../providers/kubevirt/cluster-vms.ts';
import type { StoredHost } from '../../../providers/kubevirt/instances/hosts.ts';
import { isOpen } from './hosts.ts';

/** How long a migration may keep a target that finds no room. */
export const DELETE_AFTER = 20_000;

const FIRST_PAUSE = 15_000;
const LONGEST_PAUSE = 300_000;
/** However many hosts open and close, and whatever the tenant does. */
const SHORTEST_PAUSE = 2000;

/** When a VM's next migration may be tried. A target that finds no room holds one of KubeVirt's few slots meanwhile. */
export class Tries {
  /** `tried` has the hosts that have been open since a try that could have used them. */
  private readonly last = new Map<string, { count: number; at: number; tried: string[] }>();

  constructor(
    private readonly clock: Clock,
    private readonly vms: Pick<ClusterVms, 'hosts'>,
  ) {}

  /** The milliseconds to wait, which are few if a host has opened since the last try. */
  waitFor(vm: string, open: readonly StoredHost[]): number {
    const last = this.last.get(vm);
    if (!last) return 0;
    // Not by `open`, which a tenant can narrow and widen at will.
    last.tried = last.tried.filter((name) => {
      const host = this.vms.hosts?.get(name);
      return host !== undefined && isOpen(host);
    });
    const hasOpened = open.some(({ name }) => !last.tried.includes(name));
    const pause = hasOpened ? SHORTEST_PAUSE : Math.min(LONGEST_PAUSE, FIRST_PAUSE * 2 ** last.count);
    return Math.max(0, last.at + pause - this.clock.now());
  }

  tried(vm: string, open: readonly StoredHost[]): void {
    const { count = 0, tried = [] } = this.last.get(vm) ?? {};
    const names = new Set([...tried, ...open.map(({ name }) => name)]);
    this.last.set(vm, { count: count + 1, at: this.clock.now(), tried: [...names] });
  }

  forget(vm: string): void {
    this.last.delete(vm);
  }
}
