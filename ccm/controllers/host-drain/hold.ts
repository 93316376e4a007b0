import type { Host } from '../../../providers/instances.ts';
import type { ClusterVm } from '../../../providers/kubevirt/cluster-vms.ts';
import type { Vmi } from '../../../providers/kubevirt/instances/vmi.ts';
import { holds, type Condition } from '../../config/condition.ts';
import type { TenantSettings } from '../../config/settings.ts';
import { inOrder } from '../../scheduling/wording.ts';
import { printable } from '../../telemetry/printable.ts';
import type { Hold } from '../../../providers/kubevirt/vm-records.ts';
import { isCordoned } from '../placement/hosts.ts';
import type { HostDrainConfig } from './config.ts';

// The rules of a hold that need nothing but the records, so that every replica applies them alike.

/** The reasons of waits that nothing shows can succeed. */
export const FUTILE = ['Impossible', 'TenantUnreadable', 'NoLeader'];

export const PROTECTS = { admission: true, hostDrain: { protect: true } } satisfies Condition;
export const protects = (settings: TenantSettings): boolean => holds(PROTECTS, settings);

/** What a hold waits for. `detail` follows "waiting for". */
export interface Wait {
  reason: string;
  detail: string;
  /** Nothing shows that it can succeed. */
  futile?: boolean;
  /** Its Node is to be drained meanwhile. */
  turn?: boolean;
}

/** The longest wait that cannot succeed, and the longest between two overdue VMs. */
const FIVE_MINUTES = 300_000;
/** The longest silence of whoever evicts, and the longest absence of a guest that has the turn. */
const TEN_MINUTES = 600_000;

export type Held = ClusterVm & { hold: Hold };
export const isHeld = (vm: ClusterVm): vm is Held => vm.hold !== undefined;

export type Fate = 'migrates' | 'stops' | 'blocks';

/** What KubeVirt, or the platform, does once the eviction is admitted. */
export function fateOf({ evictionStrategy, migratable }: Vmi, external: HostDrainConfig['external']): Fate {
  if (evictionStrategy === 'LiveMigrate') return migratable ? 'migrates' : 'blocks';
  if (evictionStrategy === 'External') return migratable ? external : 'stops';
  return evictionStrategy === 'LiveMigrateIfPossible' && migratable ? 'migrates' : 'stops';
}

/** Whether the VMI that was evicted still runs where it did. */
export const isStillThere = ({ vmi, hold }: Held): boolean =>
  vmi?.uid === hold.vmi && vmi.host === hold.host && vmi.power !== 'stopped' && !vmi.deleting;

/** A Node that was drained stays so while its tenant is away. A control-plane VM's peers may not stay up. */
export const staysDrained = ({ reason, turn }: Hold, { controlPlane }: Vmi): boolean =>
  reason === 'Ready' && turn === true && !controlPlane;

export const deadlineOf = ({ until, futileSince = Infinity }: Hold): number =>
  Math.min(until, futileSince + FIVE_MINUTES);

/** When a hold ends if nothing happens, or 0 if it is over. `isBack` says whether a new guest has reported. */
export function endOf(held: Held, host: Host | undefined, isBack: boolean): number {
  const { vm, vmi, hold } = held;
  const isDown = hold.turn === true || hold.releasedAt !== undefined;
  if (vm?.deleting || vm?.stopped === 'halted') return 0;
  if (!isStillThere(held)) {
    const migrated = vmi?.uid === hold.vmi && vmi.host !== hold.host;
    return !isDown || migrated || isBack || !vm || (vm.stopped && !vmi)
      ? 0
      : (hold.releasedAt ?? hold.askedAt) + TEN_MINUTES;
  }
  // Once KubeVirt has marked the VMI, the platform stops it whatever becomes of the drain.
  if (hold.releasedAt !== undefined && vmi?.eviction === 'stops')
    return Math.max(hold.askedAt, hold.releasedAt) + TEN_MINUTES;
  return host && isCordoned(host) !== hold.cordoned ? 0 : hold.askedAt + TEN_MINUTES;
}

/** Those that a drain has stopping, or not yet back. One that was let go to migrate is neither. */
export const isDown = (held: Held, config: HostDrainConfig): boolean =>
  held.hold.turn === true ||
  (held.hold.releasedAt !== undefined &&
    !(held.vmi && isStillThere(held) && fateOf(held.vmi, config.external) === 'migrates'));

/**
 * When an overdue VM that will stop may go, and who is ahead of it. They go one at a time and the control plane last, but
 * no host waits longer than five minutes for each of the tenant's VMs on it.
 */
export function overdueTurn(
  held: Held,
  all: readonly Held[],
  config: HostDrainConfig,
  now: number,
): { at: number; after?: string } {
  const deadline = deadlineOf(held.hold);
  const gone = all.filter((other) => other !== held && other.hold.releasedAt !== undefined && isDown(other, config));
  const waits = (other: Held): boolean =>
    other.hold.releasedAt === undefined &&
    other.hold.cordoned &&
    other.vmi !== undefined &&
    fateOf(other.vmi, config.external) === 'stops' &&
    // Holds that began together must not be told apart by the moments between their deadlines.
    deadlineOf(other.hold) <= now + 30_000;
  const rank = ({ vmi, hold }: Held): number => Number(vmi?.controlPlane === true) * 2 + Number(hold.turn !== true);
  const line = all.filter(waits).sort((a, b) => rank(a) - rank(b) || inOrder(a.name, b.name));
  const place = line.indexOf(held);
  const latest =
    deadline + FIVE_MINUTES * (held.hold.peers - 1 + (gone.length + place + 1) / (gone.length + line.length));
  if (place > 0) return { at: latest, after: line[0]?.name };
  const [last] = gone.sort((a, b) => (b.hold.releasedAt ?? 0) - (a.hold.releasedAt ?? 0));
  return { at: Math.min(latest, (last?.hold.releasedAt ?? -Infinity) + FIVE_MINUTES), after: last?.name };
}

const LONGEST_DETAIL = 400;

/** A hold that now waits for this. */
export function waitingHold(hold: Hold, { reason, detail, futile, turn }: Wait, now: number): Hold {
  const futileSince = futile ? (hold.futileSince ?? now) : undefined;
  return { ...hold, reason, detail: printable(detail).slice(0, LONGEST_DETAIL), futileSince, turn: turn || undefined };
}
