import { randomInt } from 'node:crypto';
import { parseArgs } from 'node:util';
import { runCommand } from '../lab/command.ts';
import type { Controller } from '../lab/controller.ts';
import { Lab } from '../lab/lab.ts';
import { Dice } from './dice.ts';
import { DrainSoak } from './drains/soak.ts';
import { fleetOfThree } from './fleet.ts';
import { oneTenant } from './one-tenant.ts';
import { Soak } from './soak.ts';

const USAGE = 'Usage: npm run soak -- [--fleet | --drains [--tenants <1 to 3>]] [--seed <text>] [--steps <number>]';

await runCommand(async () => {
  const [text, flag] = [{ type: 'string' }, { type: 'boolean' }] as const;
  const { values } = parseArgs({ options: { seed: text, steps: text, tenants: text, fleet: flag, drains: flag } });
  const { fleet, drains, seed = String(randomInt(1e6)), steps = drains ? '200' : '1500', tenants } = values;
  const isValid = drains ? !fleet && /^[123]$/.test(tenants ?? '3') : tenants === undefined;
  if (!/^\d+$/.test(steps) || !isValid) throw new Error(USAGE);
  console.log(`Seed ${seed}, ${steps} steps`);

  const explain = (error: unknown, replicas: { name?: string; controller: Controller }[]): never => {
    for (const { name = 'a replica', controller } of replicas) {
      console.error(`\nThe end of the log of ${name}:\n${controller.process.stderr.split('\n').slice(-60).join('\n')}`);
    }
    const args = [...process.argv.slice(2), ...(values.seed === undefined ? ['--seed', seed] : [])];
    throw new Error(`${(error as Error).message}\nRepeat with: npm run soak -- ${args.join(' ')}`);
  };
  const [dice, lab] = [new Dice(seed), await Lab.start()];
  if (drains) {
    const soak = await DrainSoak.start(lab, dice);
    await soak.run(Number(steps), Number(tenants ?? 3)).catch((error: unknown) => explain(error, soak.replicas.all));
    return;
  }
  const stage = await (fleet ? fleetOfThree : oneTenant)(lab, dice);
  await new Soak(stage, dice)
    .run(Number(steps))
    .catch((error: unknown) => explain(error, [...stage.onlookers, ...stage.replicas]));
});
