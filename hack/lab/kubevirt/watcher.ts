import type { Api } from '../api.ts';
import type { KubernetesObject } from '../objects.ts';
import { eventually } from '../wait.ts';
import type { Change } from '../watch.ts';
import type { Machines } from './machines.ts';
import type { Shutdown } from './shutdown.ts';

/**
 * Answers what others do to the simulator's machines: it carries out their deletions, and applies their edits of a VM.
 * It ends by itself with the last of those machines, or with the lab.
 */
export class Watcher {
  private watches: Promise<{ stop(): void }[]> | undefined;

  constructor(
    private readonly infra: Api,
    private readonly machines: Machines,
    private readonly shutdown: Shutdown,
  ) {}

  async start(): Promise<void> {
    this.watches ??= Promise.all([
      this.machines.vms.watch((change) => {
        const { object, previous } = change;
        const name = object.metadata?.name ?? '';
        const edited = object.metadata?.generation !== (previous?.metadata?.generation ?? 1);
        if (edited && change.type !== 'DELETED') this.react(name, () => this.machines.sync(name));
        this.followDeletion(change);
      }),
      this.machines.vmis.watch((change) => this.followDeletion(change)),
    ]);
    await this.watches;
  }

  private followDeletion({ type, object, previous }: Change<KubernetesObject>): void {
    const { name = '', uid, deletionTimestamp } = object.metadata ?? {};
    if (type === 'DELETED') {
      if (this.machines.known.get(name)?.uid === uid) this.forget(name);
    } else if (deletionTimestamp && !previous?.metadata?.deletionTimestamp && !this.shutdown.began(object)) {
      this.react(name, () => this.shutdown.follow(name));
    }
  }

  private forget(name: string): void {
    this.machines.known.delete(name);
    if (this.machines.known.size > 0) return;
    void this.watches?.then((watches) => watches.forEach((watch) => watch.stop()));
    this.watches = undefined;
  }

  /** Tries again for as long as a test may keep the API server away. */
  private react(name: string, act: () => Promise<void>): void {
    const attempt = async (): Promise<unknown> => this.infra.closed || !this.machines.known.has(name) || act();
    eventually(attempt, { timeout: 120_000 }).catch((error: unknown) => {
      console.error(`The simulator could not follow a change to ${name}:`, error);
    });
  }
}
