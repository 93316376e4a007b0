import type { Side } from '../lab/cluster.ts';
import { Controller } from '../lab/controller.ts';
import { deploy, type DeploymentSpec } from '../lab/deployment.ts';
import { HttpRelay, type Protocol } from '../lab/http-relay.ts';
import type { Lab } from '../lab/lab.ts';
import type { Dice } from './dice.ts';

const SIDES = ['infra', 'tenant'] as const;
// Shorter than the defaults, so that leadership changes hands many times in a run.
const ELECTION = ['lease-duration=4s', 'renew-deadline=3s', 'retry-period=500ms'].map(
  (flag) => `--leader-elect-${flag}`,
);

/** One replica of the controller, behind relays of its own. */
export class Replica {
  controller: Controller;

  private constructor(
    private readonly lab: Lab,
    readonly name: string,
    readonly relays: Record<Side, HttpRelay>,
    private readonly args: string[],
  ) {
    this.controller = new Controller(lab.sandbox, args);
  }

  static async start(lab: Lab, protocol: Protocol, spec: DeploymentSpec): Promise<Replica> {
    const relay = (side: Side): Promise<HttpRelay> => new HttpRelay(lab[side], protocol).start();
    const via = { infra: await relay('infra'), tenant: await relay('tenant') };
    const { args } = await deploy(lab, { ...spec, via });
    return new Replica(lab, `the ${protocol} replica`, via, [...args, ...ELECTION]);
  }

  async crash(): Promise<void> {
    await this.controller.kill();
    this.controller = new Controller(this.lab.sandbox, this.args);
  }
}

const RELAY_FAULTS: Record<string, (relay: HttpRelay) => unknown> = {
  'is cut': (relay) => relay.cut(),
  'is refused': (relay) => relay.refuse(),
  'is slow': (relay) => relay.delay(300),
  'goes silent': (relay) => relay.silence(),
  'holds writes': (relay) => relay.hold(({ method }) => method !== 'GET'),
  'cuts a watch line in half': (relay) => relay.cutWatchLine(),
  ...Object.fromEntries(
    [401, 403, 429, 500, 503].map((status) => [
      `answers ${status}`,
      (relay: HttpRelay) => {
        relay.fail({}, { status, retryAfter: status === 429 ? 1 : undefined });
        relay.cut();
      },
    ]),
  ),
};

/** Starts faults, and ends each some steps later. */
export class Faults {
  private readonly healAt = new Map<HttpRelay, number>();

  constructor(
    private readonly lab: Lab,
    private readonly replicas: Replica[],
    private readonly dice: Dice,
  ) {}

  /** Starts one fault, and says which. */
  async inject(step: number): Promise<string> {
    const side = this.dice.pick(SIDES) ?? 'infra';
    const victims = this.dice.oneIn(3) ? this.replicas : this.replicas.slice(this.dice.below(2)).slice(0, 1);
    const names = victims.map(({ name }) => name).join(' and ');
    const roll = this.dice.below(20);
    if (roll === 0) return this.lab[side].restart().then(() => `the ${side} API server restarts`);
    if (roll === 1)
      return this.lab[side].expireHistory().then(() => `the ${side} API server restarts after compaction`);
    if (roll < 6) return Promise.all(victims.map((replica) => replica.crash())).then(() => `kill -9 of ${names}`);
    const fault = this.dice.pick(Object.keys(RELAY_FAULTS)) ?? '';
    for (const { relays } of victims) {
      RELAY_FAULTS[fault]?.(relays[side]);
      this.healAt.set(relays[side], step + 2 + this.dice.below(20));
    }
    return `the way from ${names} to ${side} ${fault}`;
  }

  /** Ends the faults that are due by this step. Connections that went silent are the controller's to replace. */
  async heal(step: number): Promise<void> {
    for (const [relay, due] of this.healAt) {
      if (due > step) continue;
      this.healAt.delete(relay);
      await relay.heal();
    }
  }
}
