import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster, Side } from '../lab/cluster.ts';
import { Controller } from '../lab/controller.ts';
import { deploy, type DeploymentSpec } from '../lab/deployment.ts';
import { HttpRelay, type Protocol } from '../lab/http-relay.ts';
import type { Lab } from '../lab/lab.ts';
import { routeWithTokenFile, type Route } from './route.ts';

/** A watch that was well for this long before and after an event has delivered it. */
const MARGIN = 1000;

/** One process of the controller, behind relays of its own. */
export class Replica {
  controller: Controller;
  /** The `performance.now()` of its last start or thaw. */
  awakeSince = performance.now();
  /** Resolves once it is not frozen. */
  thawed = Promise.resolve();
  private startedAt = performance.now();
  private readonly freezes: { from: number; to: number }[] = [];

  constructor(
    readonly name: string,
    readonly routes: readonly Route[],
    private readonly launch: () => Controller,
  ) {
    this.controller = launch();
  }

  get frozen(): boolean {
    return this.awakeSince === Infinity;
  }

  async crash(): Promise<void> {
    const old = this.controller;
    old.signal('SIGKILL');
    this.controller = this.launch();
    this.startedAt = performance.now();
    if (!this.frozen) this.awakeSince = this.startedAt;
    await old.process.exited;
  }

  /** SIGSTOP, and SIGCONT that much later. */
  freeze(milliseconds: number): void {
    if (this.frozen) return;
    const [{ controller }, freeze] = [this, { from: performance.now(), to: Infinity }];
    this.freezes.push(freeze);
    this.awakeSince = Infinity;
    controller.signal('SIGSTOP');
    this.thawed = sleep(milliseconds).then(() => {
      controller.signal('SIGCONT');
      this.awakeSince = freeze.to = performance.now();
    });
  }

  /** Whether the process that runs now was, beyond doubt, told of what happened to a resource at this time. */
  wasWatching(cluster: Cluster, resource: string, time: number): boolean {
    const [from, to] = [time - MARGIN, time + MARGIN];
    if (this.freezes.some((freeze) => freeze.from < to && freeze.to > from)) return false;
    const route = this.routes.find(({ relay }) => relay.cluster === cluster);
    const sound = route?.readsOf(resource).filter((read) => {
      const { watch, status, at, closedAt = Infinity, silencedAt = Infinity, stalledAt = Infinity } = read;
      const lasted = at > this.startedAt && at < from && Math.min(closedAt, silencedAt, stalledAt) > to;
      return watch && status === 200 && lasted;
    });
    // A shared route does not show whose watch is whose, so every replica must have had one.
    return (sound?.length ?? 0) >= (route?.sharedBy ?? 1);
  }

  /**
   * The `performance.now()` at which a fleet last began to serve this Cluster, with no memory of it. One that is cut off
   * from the infra cluster learns of a pause long after it has ended.
   */
  servedSince(cluster: string): number {
    const line = this.controller.logs(/"msg":"TenantServed"/).findLast((each) => each.cluster === cluster);
    return line ? Date.parse(String(line.ts)) - performance.timeOrigin : 0;
  }

  /** Whether it leads the tenant whose series have these labels. */
  async leads(labels: Record<string, string>): Promise<boolean> {
    return (await this.controller.metric('leader_election_master_status', labels).catch(() => 0)) === 1;
  }
}

/** A replica that serves the lab's own tenant. */
export async function startReplica(
  lab: Lab,
  { name, protocol, args }: { name: string; protocol: Protocol; args: string[] },
  spec: DeploymentSpec,
): Promise<Replica> {
  const both = <T>(make: (side: Side) => T): Record<Side, T> => ({ infra: make('infra'), tenant: make('tenant') });
  const via = both((side) => new HttpRelay(lab[side], protocol));
  const tokens = both(() => lab.sandbox.write(`token-${randomUUID()}`, ''));
  await Promise.all([via.infra.start(), via.tenant.start()]);
  const kubeconfigs = both((side) => ({ user: { tokenFile: tokens[side] } }));
  const { users, args: common } = await deploy(lab, { ...spec, via, kubeconfigs });
  const routes = both((side) => routeWithTokenFile(via[side], users[side], side, tokens[side]));
  return new Replica(name, Object.values(routes), () => new Controller(lab.sandbox, [...common, ...args]));
}
