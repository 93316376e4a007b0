import { setTimeout as sleep } from 'node:timers/promises';
import { ignoring } from '../../lab/client.ts';
import { duration } from '../../lab/table.ts';
import { enrol } from '../../lab/fleet.ts';
import type { Lab } from '../../lab/lab.ts';
import { Platform, zoneOfHost } from '../../lab/platform.ts';
import { Shop, STRATEGIES, type ShopVm } from '../../lab/shop.ts';
import { until } from '../../lab/wait.ts';
import type { Dice } from '../dice.ts';
import { say } from '../soak.ts';
import { DrainCheck } from './check.ts';
import { Operator, ROOM } from './operator.ts';
import { Replicas } from './replicas.ts';

const ZONES = ['a', 'b', 'c'];
const ROUND = 20;
const MOST_DRAINS = 3;
const LONGEST_PAUSE = 4000;
const PATIENCE = 240_000;

/** Each tenant's `hostDrain`. Only the last one's deadline comes within a run. */
const TENANTS = [
  { name: 'blue', maxUnavailable: 1, maxWait: '1h' },
  { name: 'green', maxUnavailable: 2, maxWait: '1h' },
  { name: 'red', maxUnavailable: 1, maxWait: '40s' },
];

const vmsOf = (tenant: number): ShopVm[] =>
  [
    ...ZONES.map((zone, i) => ({ name: `db-${zone}`, host: `${zone}${1 + ((tenant * i) % 2)}`, tied: true })),
    ...['a', 'b'].map((zone, i) => ({ name: `web-${i}`, host: `${zone}2` })),
  ].map((vm, i) => ({ ...vm, ...STRATEGIES[(i + 2 * tenant) % STRATEGIES.length] }));

/** Drains hosts under a fleet's tenants, in rounds. At the end of each, every drain must end and leave nothing. */
export class DrainSoak {
  private readonly operator: Operator;
  readonly replicas: Replicas;
  private checks: DrainCheck[] = [];
  private readonly excuses: string[] = [];

  private constructor(
    private readonly platform: Platform,
    private readonly dice: Dice,
  ) {
    this.operator = new Operator(platform);
    this.replicas = new Replicas(platform, () => this.operator.open.at(-1) ?? '');
  }

  static async start(lab: Lab, dice: Dice): Promise<DrainSoak> {
    const profiles = Object.fromEntries(TENANTS.map(({ name, ...hostDrain }) => [name, { config: { hostDrain } }]));
    const zones = Object.fromEntries(ZONES.map((zone) => [zone, 3]));
    return new DrainSoak(await Platform.start(lab, { zones, room: ROOM, profiles, virt: { capk: 'old' } }), dice);
  }

  async run(steps: number, tenants: number): Promise<void> {
    await this.setUp(tenants);
    const looking = setInterval(() => this.checks.forEach((check) => check.look()), 20);
    await this.drainTheLeader();
    for (let step = 1; step <= steps; step++) {
      if (step % ROUND === 1) await this.closeSpares();
      say(await this.dice.choose(this.actions())(), step);
      await sleep(this.dice.below(LONGEST_PAUSE));
      await this.look();
      if (step % ROUND === 0 && step < steps) await this.settle();
    }
    await this.settle();
    clearInterval(looking);
    const { ended, held, calledOff, repeated } = this.operator.counts;
    console.log(`Passed, with:
  ${ended} drains that ended, ${held} of them after a hold; ${calledOff} called off; ${repeated} run again
  replicas: ${this.replicas.killed} killed, ${this.replicas.evicted} evicted
  tenants excused for the rest of a round: ${this.excuses.join('; ') || 'none'}`);
  }

  private async setUp(tenants: number): Promise<void> {
    const { platform, operator, replicas } = this;
    const { lab, kubevirt } = platform;
    const unborn = { namespace: 'default', name: 'unborn', profile: 'blue' };
    await enrol(lab.infra.api, unborn);
    await replicas.start(['a1', 'b1']);
    const pool = kubevirt.pool({ namespace: unborn.namespace, cluster: unborn.name });
    await pool.boot('first');
    const placed = pool.machine('first').launcher?.metadata?.annotations?.['ccm.kubevirt.io/placed'];
    if (placed !== 'spread') throw new Error(`The first VM of a Cluster was placed as ${String(placed)}`);
    say('The first VM of a Cluster is placed before its API server exists');
    await pool.vms.delete('first');
    this.checks = await Promise.all(
      TENANTS.slice(0, tenants).map(async ({ name, maxUnavailable }, i) => {
        const shop = await Shop.open(platform, i === 0 ? lab.tenant : await lab.addTenant(name), name, vmsOf(i), name);
        return new DrainCheck(shop, maxUnavailable, operator, replicas);
      }),
    );
  }

  /** Its host also has a tied VM of the tenant that it leads. */
  private async drainTheLeader(): Promise<void> {
    const { host } = await until(() => this.replicas.leaderOf('blue'), { what: 'a leader', interval: 100 });
    await this.operator.drain(host);
    await this.settle();
    say(`${host} is drained, though it ran the replica that led blue`);
  }

  /** So that a zone is soon without an open host, and yet every drain can end. */
  private async closeSpares(): Promise<void> {
    const { operator } = this;
    for (const zone of ZONES) {
      const [emptiest = ''] = operator.hostsIn(zone).sort((a, b) => operator.launchersOn(a) - operator.launchersOn(b));
      await operator.cordon(emptiest);
    }
  }

  /** Those that are possible now. One that is listed twice is twice as likely. */
  private actions(): (() => Promise<string>)[] {
    const { operator, replicas, dice } = this;
    const on = <T>(items: readonly T[], act: (item: T) => Promise<string>): (() => Promise<string>)[] =>
      items.length === 0 ? [] : [() => act(dice.choose(items))];
    const busy = operator.open.filter((host) => operator.launchersOn(host) > 0);
    const drain = on(operator.drains.size < MOST_DRAINS && operator.open.length > 2 ? busy : [], (host) =>
      operator.drain(host).then(() => `${host} is being drained`),
    );
    const holding = this.checks.filter(({ held }) => held.length > 0);
    const fault = on(holding, async (check) => {
      if (dice.oneIn(5)) return this.override(check);
      await replicas.replaced;
      replicas.kill(replicas.leaderOf(check.shop.name) ?? dice.choose(replicas.all));
      return `FAULT: kill -9 of a replica while ${check.shop.name} has a hold`;
    });
    const fill = on(ZONES, (zone) => operator.fill(zone).then(() => `zone ${zone} is full`));
    return [
      ...[drain, drain, drain, drain, fault, fault, fill, fill].flat(),
      ...on([...operator.drains.keys()], (host) => operator.callOff(host).then(() => `${host} is called off`)),
      ...on(operator.resting, (host) => operator.uncordon(host).then(() => `${host} is uncordoned`)),
      ...on(ZONES, (zone) => operator.free(zone).then(() => `zone ${zone} has room`)),
    ];
  }

  private async override(check: DrainCheck): Promise<string> {
    const { pool, name } = check.shop;
    const vm = this.dice.choose(check.held);
    const { vmi } = pool.machine(vm);
    if (!vmi?.status?.nodeName) return `${name}/${vm} has gone already`;
    check.excuse ??= 'an override';
    const annotations = { 'ccm.kubevirt.io/leave': vmi.status.nodeName };
    await pool.vmis.patch(vm, { metadata: { annotations } }).catch(ignoring(404));
    return `${name}/${vm} is let go by the annotation`;
  }

  private async look(): Promise<void> {
    await this.operator.look();
    const problems = this.checks.flatMap(({ violations }) => [...violations]);
    if (this.replicas.hasCrashed) problems.push('a replica has exited');
    if (problems.length > 0) throw new Error(problems.join('\n'));
  }

  /** A VM that was let out of its zone, and that cannot migrate, needs its owner to restart it. */
  private async restartStrays(): Promise<void> {
    for (const { shop } of this.checks.filter(({ excuse }) => excuse)) {
      for (const { name, host } of shop.away) {
        const open = this.operator.open.find((each) => zoneOfHost(each) === zoneOfHost(host));
        if (open && shop.pool.machine(name).running) await shop.pool.restart(name, { host: open });
      }
    }
  }

  private async settle(): Promise<void> {
    const { operator, checks } = this;
    const start = performance.now();
    for (const zone of ZONES) await operator.free(zone);
    const isRight = async (): Promise<boolean> => {
      await this.look();
      for (const host of operator.resting) await operator.uncordon(host);
      await this.restartStrays();
      const differences = [
        ...[...operator.drains.values()].map(({ host, output }) => `${host} is not drained:\n${output.slice(-1500)}`),
        ...(await Promise.all(checks.map((check) => check.leftovers()))).flat(),
      ];
      if (differences.length > 0 && performance.now() > start + PATIENCE) throw new Error(differences.join('\n'));
      return differences.length === 0;
    };
    await until(isRight, { timeout: Infinity, interval: 250 });
    await this.replicas.replaced;
    for (const check of checks) {
      if (check.excuse) this.excuses.push(`${check.shop.name}, by ${check.excuse}`);
      check.excuse = undefined;
      for (const { name } of check.shop.vms)
        await check.shop.pool.vmis.patch(name, { metadata: { annotations: { 'ccm.kubevirt.io/leave': null } } });
    }
    say(`Every drain has ended and left nothing, after ${duration(performance.now() - start)}`);
  }
}
