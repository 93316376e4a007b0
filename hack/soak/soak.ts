import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../lab/cluster.ts';
import { duration } from '../lab/table.ts';
import { until } from '../lab/wait.ts';
import type { Dice } from './dice.ts';
import { Faults } from './faults.ts';
import { startLongFaults } from './long-faults.ts';
import { restore } from './restore.ts';
import type { Stage } from './stage.ts';

/** Steps between full checks, since later changes can repair what a fault left wrong. */
const ROUND = 125;
const ROUNDS_PER_RESTORE = 3;
/** So that 160 steps bring every kind of fault. */
const STEPS_PER_FAULT = 8;
const LONGEST_PAUSE = 50;
const PATIENCE = 90_000;

export const say = (line: string, step: number | '' = ''): void =>
  console.log(`${new Date().toISOString().slice(11, 23)} ${String(step).padStart(5)} ${line}`);

/** Mixes a stage's changes with faults. The seed fixes the steps, though not how they meet the controllers' work. */
export class Soak {
  private readonly faults: Faults;
  private readonly violations = new Set<string>();
  private readonly nextToRestore: () => Cluster;
  private readonly isFault: () => boolean;

  constructor(
    private readonly stage: Stage,
    private readonly dice: Dice,
  ) {
    const { infra, tenants, replicas, busy } = stage;
    this.faults = new Faults([infra, ...tenants], replicas, busy, dice);
    this.nextToRestore = dice.deck([infra, ...tenants]);
    this.isFault = dice.deck(Array.from({ length: STEPS_PER_FAULT }, (_, index) => index === 0));
  }

  async run(steps: number): Promise<void> {
    const { checks, workloads, onlookers } = this.stage;
    for (const check of checks) await check.watch((what) => this.violations.add(what));
    for (const workload of workloads) await workload.setUp();
    const endLongFaults = startLongFaults(onlookers, this.dice.seed, say);
    for (let step = 1; step <= steps; step++) {
      await this.faults.heal(step);
      say(await this.take(step), step);
      await sleep(this.dice.below(LONGEST_PAUSE));
      this.failOn([]);
      if (step % ROUND === 0 && step < steps) await this.settle(false);
    }
    await endLongFaults();
    await this.settle(true);
    console.log(['Passed, with:', ...checks.map((check) => check.summary())].join('\n  '));
  }

  private async take(step: number): Promise<string> {
    const { dice, stage } = this;
    if (step % (ROUND * ROUNDS_PER_RESTORE) === ROUND + 1) {
      const cluster = this.nextToRestore();
      const fault = (): string => this.faults.spoilWayTo(cluster, step);
      return `FAULT: ${await restore(cluster, stage.workloads, fault, dice)}`;
    }
    if (this.isFault()) return `FAULT: ${await this.faults.inject(step)}`;
    return dice.choose(stage.workloads.flatMap((workload) => workload.actions()))();
  }

  private async settle(last: boolean): Promise<void> {
    const { checks, workloads } = this.stage;
    await this.faults.healAll();
    for (const workload of workloads) await workload.calm?.();
    const healed = performance.now();
    const allRight = async (): Promise<boolean> => {
      const differences = (await Promise.all(checks.map((check) => check.differences(last)))).flat();
      this.failOn(performance.now() > healed + PATIENCE ? differences : []);
      return differences.length === 0;
    };
    await until(allRight, { timeout: Infinity, interval: 250 });
    for (const check of checks) await check.settled?.();
    say(`Everything is right ${duration(performance.now() - healed)} after the faults end`);
  }

  private failOn(differences: string[]): void {
    const { replicas, onlookers } = this.stage;
    const ended = [...replicas, ...onlookers].filter(({ controller }) => !controller.running);
    const problems = [...ended.map(({ name }) => `${name} has exited`), ...this.violations, ...differences];
    if (problems.length > 0) throw new Error(problems.join('\n'));
  }
}
