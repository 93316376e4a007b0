import { randomUUID } from 'node:crypto';
import type { Controller } from '../../lab/controller.ts';
import type { Platform } from '../../lab/platform.ts';
import { pod } from '../../lab/pods.ts';
import { FLAGS } from '../stage.ts';

const NAMESPACE = 'default';

interface Replica {
  controller: Controller;
  pod: string;
  host: string;
}

/** The fleet's Deployment. Each replica has a Pod on a host, and one at a time is replaced when that is evicted. */
export class Replicas {
  readonly all: Replica[] = [];
  evicted = 0;
  killed = 0;
  /** The `performance.now()` at which one last ended. */
  lostAt = -Infinity;
  /** Resolves once every replica is back. */
  replaced: Promise<void> = Promise.resolve();
  private readonly ending = new Set<Controller>();

  constructor(
    private readonly platform: Platform,
    private readonly openHost: () => string,
  ) {}

  async start(hosts: string[]): Promise<void> {
    const controllers = await this.platform.protect(hosts.length, FLAGS);
    for (const [i, controller] of controllers.entries())
      this.all.push({ controller, ...(await this.addPod(hosts[i] ?? '')) });
    await this.platform.lab.infra.api.pods(NAMESPACE).watch(({ type, object }) => {
      const replica = this.all.find((each) => each.pod === object.metadata?.name);
      if (type !== 'DELETED' || !replica) return;
      this.evicted++;
      this.replace(replica, async (controller) => {
        await controller.stop();
        Object.assign(replica, await this.addPod(this.openHost()));
      });
    });
  }

  /** Whether one has ended that was not told to. */
  get hasCrashed(): boolean {
    return this.all.some(({ controller }) => !controller.running && !this.ending.has(controller));
  }

  leaderOf(tenant: string): Replica | undefined {
    const lines = new RegExp(`"msg":"(Leading|Stopped leading)".*"${tenant}/${tenant}"`);
    return this.all.find(({ controller }) => controller.running && controller.logs(lines).at(-1)?.msg === 'Leading');
  }

  kill(replica: Replica): void {
    this.killed++;
    this.replace(replica, (controller) => controller.kill());
  }

  private replace(replica: Replica, end: (controller: Controller) => Promise<unknown>): void {
    this.replaced = this.replaced.then(async () => {
      this.ending.add(replica.controller);
      this.lostAt = performance.now();
      await end(replica.controller);
      replica.controller = await this.platform.addReplica(FLAGS);
    });
    // A failure is for whoever awaits `replaced`.
    this.replaced.catch(() => undefined);
  }

  private async addPod(host: string): Promise<Omit<Replica, 'controller'>> {
    const name = `fleet-${randomUUID()}`;
    const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'fleet', uid: 'f', controller: true }];
    await this.platform.lab.infra.api.pods(NAMESPACE).create(pod(name, { nodeName: host }, { ownerReferences }));
    return { pod: name, host };
  }
}
