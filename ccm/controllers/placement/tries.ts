import type { Clock } from '../../../informers/clock.ts';
import type { StoredHost } from '../../../providers/kubevirt/instances/hosts.ts';

const FIRST_PAUSE = 15_000;
const LONGEST_PAUSE = 300_000;
/** However many hosts open and close, and whatever the tenant does. */
const SHORTEST_PAUSE = 2000;

/** When a VM's next migration may be tried. A target that finds no room holds one of KubeVirt's few slots meanwhile. */
export class Tries {
  private readonly clock: Clock;
  private readonly last = new Map<string, { count: number; at: number; open: string[] }>();

  constructor(clock: Clock) {
    this.clock = clock;
  }

  /** The milliseconds to wait, which are few if a host has opened since the last try. */
  waitFor(vm: string, open: readonly StoredHost[]): number {
    const last = this.last.get(vm);
    if (!last) return 0;
    last.open = last.open.filter((name) => open.some((host) => host.name === name));
    const pause =
      open.length > last.open.length ? SHORTEST_PAUSE : Math.min(LONGEST_PAUSE, FIRST_PAUSE * 2 ** last.count);
    return Math.max(0, last.at + pause - this.clock.now());
  }

  tried(vm: string, open: readonly StoredHost[]): void {
    const count = (this.last.get(vm)?.count ?? 0) + 1;
    this.last.set(vm, { count, at: this.clock.now(), open: open.map(({ name }) => name) });
  }

  forget(vm: string): void {
    this.last.delete(vm);
  }
}
