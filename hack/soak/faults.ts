import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../lab/cluster.ts';
import type { Dice } from './dice.ts';
import type { Action } from './parts.ts';
import type { Replica } from './replica.ts';
import { ROUTE_FAULTS, type RouteFault } from './route-faults.ts';
import type { Route } from './route.ts';

/** Shorter than the default, so that leadership changes hands many times in a run. */
export const LEASE_SECONDS = 4;

/** Starts faults, and ends each some steps later. */
export class Faults {
  private readonly active = new Map<Route, { faults: RouteFault[]; due: number }>();
  private readonly next: () => (step: number) => Promise<string> | string;

  constructor(
    private readonly clusters: readonly Cluster[],
    private readonly replicas: readonly Replica[],
    /** Work for a leader to be frozen in the middle of. */
    private readonly busy: Action,
    private readonly dice: Dice,
  ) {
    this.next = dice.deck([
      ...ROUTE_FAULTS.map((fault) => (step: number) => this.spoilRoutes(fault, step)),
      () => this.crash(),
      () => this.crash(),
      () => this.freezeLeader(),
      () => this.restart(),
    ]);
  }

  /** Starts one fault, and says which. */
  async inject(step: number): Promise<string> {
    return this.next()(step);
  }

  /** Starts a fault on the way to this cluster, and says which. */
  spoilWayTo(cluster: Cluster, step: number): string {
    return this.spoilRoutes(this.dice.choose(ROUTE_FAULTS), step, cluster);
  }

  /** Ends the faults that are due by this step. */
  async heal(step: number): Promise<void> {
    for (const [route, { faults, due }] of this.active) {
      if (due > step) continue;
      this.active.delete(route);
      for (const fault of faults) await fault.end?.(route);
      await route.relay.heal();
    }
  }

  async healAll(): Promise<void> {
    await Promise.all([this.heal(Infinity), ...this.replicas.map(({ thawed }) => thawed)]);
  }

  private victims(): [readonly Replica[], string] {
    const victims = this.dice.oneIn(3) ? this.replicas : [this.dice.choose(this.replicas)];
    return [victims, victims.map(({ name }) => name).join(' and ')];
  }

  private spoilRoutes(fault: RouteFault, step: number, cluster = this.dice.choose(this.clusters)): string {
    const [victims, names] = this.victims();
    // One in four lasts long enough to cost the Lease.
    const due = step + 2 + this.dice.below(this.dice.oneIn(4) ? 100 : 20);
    const routes = victims.flatMap((replica) => replica.routes).filter(({ relay }) => relay.cluster === cluster);
    for (const route of new Set(routes)) {
      fault.begin(route, this.dice);
      this.active.set(route, { faults: [...(this.active.get(route)?.faults ?? []), fault], due });
    }
    return `the way from ${names} to ${cluster.name} ${fault.what}`;
  }

  private async crash(): Promise<string> {
    const [victims, names] = this.victims();
    await Promise.all(victims.map((replica) => replica.crash()));
    return `kill -9 of ${names}`;
  }

  private async freezeLeader(): Promise<string> {
    const [delay, length] = [this.dice.below(40), (LEASE_SECONDS + 1) * 1000 + this.dice.below(2000)];
    const freeze = (): void => {
      this.replicas.find(({ frozen, controller }) => !frozen && controller.isLeader)?.freeze(length);
    };
    const [work] = await Promise.all([this.busy(), sleep(delay).then(freeze)]);
    return `any leader is frozen past its Lease while ${work}`;
  }

  private async restart(): Promise<string> {
    const [cluster, compact] = [this.dice.choose(this.clusters), this.dice.oneIn(2)];
    await (compact ? cluster.expireHistory() : cluster.restart());
    return `the ${cluster.name} API server restarts${compact ? ' after compaction' : ''}`;
  }
}
