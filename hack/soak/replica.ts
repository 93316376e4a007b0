import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster, Side } from '../lab/cluster.ts';
import { Controller } from '../lab/controller.ts';
import { deploy, type DeploymentSpec } from '../lab/deployment.ts';
import { HttpRelay, type Protocol } from '../lab/http-relay.ts';
import type { Lab } from '../lab/lab.ts';
import type { Sandbox } from '../lab/sandbox.ts';
import { Route } from './route.ts';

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
    private readonly sandbox: Sandbox,
    readonly name: string,
    readonly routes: readonly Route[],
    private readonly args: string[],
  ) {
    this.controller = new Controller(sandbox, args);
  }

  get frozen(): boolean {
    return this.awakeSince === Infinity;
  }

  async crash(): Promise<void> {
    const old = this.controller;
    old.signal('SIGKILL');
    this.controller = new Controller(this.sandbox, this.args);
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
    return this.routes
      .filter(({ relay }) => relay.cluster === cluster)
      .flatMap((route) => route.readsOf(resource))
      .some(({ watch, status, at, closedAt = Infinity, silencedAt = Infinity, stalledAt = Infinity }) => {
        const lasted = at > this.startedAt && at < from && Math.min(closedAt, silencedAt, stalledAt) > to;
        return watch && status === 200 && lasted;
      });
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
  const routes = both((side) => new Route(side, via[side], { api: side }, users[side], tokens[side]));
  return new Replica(lab.sandbox, name, Object.values(routes), [...common, ...args]);
}
