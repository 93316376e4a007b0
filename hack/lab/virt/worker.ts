import { setTimeout as sleep } from 'node:timers/promises';
import type { Api } from '../api.ts';
import type { Machine } from './machine.ts';

const TICK = 25;
const RETRY = 200;

/** Runs the roles over each machine that has changed or is waiting: one after another, and machines side by side. */
export class Worker {
  private readonly due = new Set<Machine>();
  private readonly waiting = new Set<Machine>();
  private readonly busy = new Map<Machine, Promise<void>>();
  private readonly timer = setInterval(() => this.waiting.forEach((machine) => this.wake(machine)), TICK).unref();
  private stopped = false;

  constructor(
    private readonly infra: Api,
    private readonly roles: ((machine: Machine) => Promise<void>)[],
  ) {}

  wake(machine: Machine): void {
    if (this.stopped || this.infra.closed) return;
    this.due.add(machine);
    if (!this.busy.has(machine)) this.busy.set(machine, this.work(machine));
  }

  /** Resolves once its last write has been answered. */
  async stop(): Promise<void> {
    this.stopped = true;
    clearInterval(this.timer);
    this.due.clear();
    await Promise.all(this.busy.values());
  }

  private async work(machine: Machine): Promise<void> {
    // A list reports its objects one by one, and a machine is judged by all of them.
    await sleep(0);
    while (this.due.delete(machine)) {
      this.waiting.delete(machine);
      machine.waiting = false;
      if (!(await this.pass(machine))) await sleep(RETRY);
    }
    this.busy.delete(machine);
  }

  /** A role that fails, as on a refusal or with a tenant that is down, does not hold up the others. */
  private async pass(machine: Machine): Promise<boolean> {
    let succeeded = true;
    for (const role of this.roles) {
      await role(machine).catch((error: unknown) => {
        succeeded = false;
        machine.waiting = true;
        if (error instanceof TypeError || process.env.LAB_LOGS) console.error(`${role.name} ${machine.name}:`, error);
      });
    }
    if (machine.waiting) this.waiting.add(machine);
    return succeeded;
  }
}
