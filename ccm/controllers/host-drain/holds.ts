import { map, Subject, type Observable } from 'rxjs';
import type { Change } from '../../../informers/cache/store.ts';
import type { Changed } from '../../../informers/cache/view.ts';
import { mergeLasting } from '../../../informers/merge.ts';
import { subscribeUntil } from '../../../informers/until.ts';
import type { ClusterVms } from '../../../providers/kubevirt/cluster-vms.ts';
import type { Vm } from '../../../providers/kubevirt/instances/vmi.ts';
import { inOrder } from '../../scheduling/wording.ts';
import type { SharedCache, TenantContext } from '../../state/context.ts';
import type { Ties } from '../../state/ties.ts';
import { guestIsBack } from '../node/guest.ts';
import { endOf, isHeld, isStillThere, type Held } from './hold.ts';

const QUEUED = ['Turn', 'ControlPlaneDown', 'NoRoom'];

/** When a hold ends if nothing happens, or 0 if it is over. */
export function endFor(held: Held, vms: ClusterVms, ties: Ties | undefined): number {
  const { vmi, hold } = held;
  const node = ties?.nodeOf(held);
  // One that was evicted again while it booted is about to be stopped.
  const stays = vmi && vmi.uid !== hold.vmi && vmi.eviction !== 'stops';
  const isBack = stays && node?.ready && guestIsBack(node, vmi, { instance: hold.vmi, bootID: hold.bootID });
  return endOf(held, vms.hosts?.get(hold.host), isBack === true);
}

/** The cluster's holds that have not ended, oldest first. */
export const liveHolds = (vms: ClusterVms, ties: Ties | undefined, now: number): Held[] =>
  vms
    .all()
    .filter(isHeld)
    .filter((held) => endFor(held, vms, ties) > now)
    .sort((a, b) => a.hold.since - b.hold.since || inOrder(a.name, b.name));

/** The VMs that have a record of a hold. There are few, and most often none. */
export class Holds {
  /** The names of their Nodes. */
  readonly changes = new Subject<Changed>();
  private readonly names = new Set<string>();
  private readonly vms: ClusterVms;
  private readonly time: () => number;

  constructor({ cloud, signal }: TenantContext) {
    const { vms } = cloud;
    this.vms = vms;
    this.time = () => cloud.time();
    for (const { name, hold } of vms.all()) if (hold) this.names.add(name);
    subscribeUntil<Change<Vm>>(signal, mergeLasting(vms.vms.changes, vms.vmis.changes), ({ key, before }) => {
      const hold = vms.get(key)?.hold;
      if (hold) this.names.add(key);
      else if (!this.names.delete(key)) return;
      this.changes.next([hold?.node, before?.hold?.node].filter((node) => node !== undefined));
    });
  }

  get wakeUps(): Observable<Changed> {
    return mergeLasting(this.changes, this.vms.vms.freshnesses.pipe(map(() => 'all' as const)));
  }

  get all(): Held[] {
    return [...this.names].flatMap((name) => this.vms.get(name) ?? []).filter(isHeld);
  }

  /** Those that an eviction still waits for. */
  get waiting(): Held[] {
    const waits = (held: Held): boolean => isStillThere(held) && held.hold.releasedAt === undefined;
    return this.all.filter((held) => waits(held) && endFor(held, this.vms, undefined) > this.time());
  }

  /** Whether its VM may wait for long before it has the turn. */
  isQueued(node: string): boolean {
    return this.waiting.some(({ hold }) => hold.node === node && !hold.turn && QUEUED.includes(hold.reason));
  }

  /** Whether it was open when its VM was let go to a platform that cordons. */
  wasOpen(node: string): boolean {
    return this.all.some(({ hold }) => hold.wasOpen && hold.node === node);
  }

  /** `draining`: its VM has the turn, and still runs. `down`: it has stopped, and is not back yet. */
  turnOf(node: string): 'draining' | 'down' | undefined {
    const held = this.all.find(({ hold }) => hold.turn && hold.node === node);
    return held && (isStillThere(held) ? 'draining' : 'down');
  }
}

export const tenantHolds: SharedCache<Holds> = (context) => new Holds(context);
