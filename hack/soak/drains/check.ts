import { zoneOfHost } from '../../lab/platform.ts';
import type { Shop, ShopVm } from '../../lab/shop.ts';
import type { Operator } from './operator.ts';
import type { Replicas } from './replicas.ts';

const HOLD = 'ccm.kubevirt.io/hold';
/** The longest that a change to a host, or a replica's end, is taken to need to be known everywhere. */
const MARGIN = 3000;

/** What must hold for one tenant while hosts are drained. */
export class DrainCheck {
  readonly violations = new Set<string>();
  /** Why its promises are void until the round ends. */
  excuse: string | undefined;
  /** For each tied VM, its last VMI at home, when that stopped, and when its zone last had room and last had none. */
  private readonly seen = new Map<string, { vmi?: string; ranAt: number; roomAt: number; fullAt: number }>();

  constructor(
    readonly shop: Shop,
    private readonly maxUnavailable: number,
    private readonly operator: Operator,
    private readonly replicas: Replicas,
  ) {}

  /** The VMs that have a record of a hold. */
  get held(): string[] {
    return this.shop.vms.map(({ name }) => name).filter((name) => this.holdOf(name));
  }

  look(): void {
    const { shop } = this;
    const isOverdue = (vm: string): boolean => (this.holdOf(vm)?.releasedAt ?? 0) >= (this.holdOf(vm)?.until ?? 1);
    if (this.held.some(isOverdue)) this.excuse ??= 'a deadline';
    for (const vm of shop.tied) this.follow(vm);
    if (this.excuse) return;
    const violated = (what: string): unknown => this.violations.add(`${shop.name}: ${what}`);
    for (const { name } of shop.away) violated(`the tied VM ${name} has left its zone`);
    for (const app of shop.brokenBudgets) violated(`the budget of ${app} is broken`);
    if (shop.down.length > this.maxUnavailable) violated(`${shop.down.join(' and ')} are down at once`);
  }

  async leftovers(): Promise<string[]> {
    const { name, pool, nodes, isWhole } = this.shop;
    const migrations = await pool.migrations.list({ labelSelector: 'ccm.kubevirt.io/migration' });
    const marked = [...nodes.items].filter(
      ([, { spec, status }]) =>
        spec?.unschedulable === true ||
        (spec?.taints ?? []).length > 0 ||
        status?.conditions?.some(({ type }) => type === 'HostMaintenance'),
    );
    return [
      ...this.held.map((vm) => `${vm} has a hold: ${JSON.stringify(this.holdOf(vm))}`),
      ...migrations.map(({ metadata }) => `the migration ${metadata?.name ?? ''} is left`),
      ...marked.map(([node, { spec }]) => `the Node ${node} is cordoned or marked: ${JSON.stringify(spec)}`),
      ...(isWhole ? [] : ['a VM or a Pod is not back']),
    ].map((what) => `${name}: ${what}`);
  }

  private holdOf(vm: string): { until: number; releasedAt?: number } | undefined {
    const json = this.shop.pool.machine(vm).vm?.metadata?.annotations?.[HOLD];
    return json === undefined ? undefined : (JSON.parse(json) as { until: number });
  }

  /** A restart is never blocked. So a VM that was let go to stop may lose its zone to what happens before it is back. */
  private follow(vm: ShopVm): void {
    const { vmi, running, launcher } = this.shop.pool.machine(vm.name);
    const now = performance.now();
    const seen = this.seen.get(vm.name) ?? { ranAt: 0, roomAt: 0, fullAt: 0 };
    this.seen.set(vm.name, seen);
    const isAway = this.shop.away.includes(vm);
    const isLetGo = this.holdOf(vm.name)?.releasedAt !== undefined && vmi?.metadata?.uid === seen.vmi;
    if (running && !isAway && !isLetGo) Object.assign(seen, { vmi: vmi?.metadata?.uid, ranAt: now });
    seen[this.operator.hasRoom(zoneOfHost(vm.host)) ? 'roomAt' : 'fullAt'] = now;
    if (!isAway || vmi?.metadata?.uid === seen.vmi) return;
    const since = seen.ranAt - MARGIN;
    if (seen.roomAt > since && seen.fullAt > seen.ranAt) this.excuse ??= 'room that went while a VM restarted';
    const isUnplaced = !launcher?.metadata?.annotations?.['ccm.kubevirt.io/placed'];
    if (isUnplaced && this.replicas.lostAt > since) this.excuse ??= "a replica that died under a restart's review";
  }
}
