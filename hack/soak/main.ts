import { randomInt } from 'node:crypto';
import { parseArgs } from 'node:util';
import { runCommand } from '../lab/command.ts';
import { Lab } from '../lab/lab.ts';
import { Dice } from './dice.ts';
import { fleetOfThree } from './fleet.ts';
import { oneTenant } from './one-tenant.ts';
import { Soak } from './soak.ts';

await runCommand(async () => {
  const { values } = parseArgs({
    options: { seed: { type: 'string' }, steps: { type: 'string', default: '1500' }, fleet: { type: 'boolean' } },
  });
  const { seed = String(randomInt(1e6)), steps, fleet } = values;
  if (!/^\d+$/.test(steps)) throw new Error('Usage: npm run soak -- [--fleet] [--seed <text>] [--steps <number>]');
  console.log(`Seed ${seed}, ${steps} steps`);

  const dice = new Dice(seed);
  const stage = await (fleet ? fleetOfThree : oneTenant)(await Lab.start(), dice);
  try {
    await new Soak(stage, dice).run(Number(steps));
  } catch (error) {
    for (const { name, controller } of [...stage.onlookers, ...stage.replicas]) {
      console.error(`\nThe end of the log of ${name}:\n${controller.process.stderr.split('\n').slice(-60).join('\n')}`);
    }
    throw new Error(
      `${(error as Error).message}\nRepeat with: npm run soak -- --seed ${seed} --steps ${steps}${fleet ? ' --fleet' : ''}`,
    );
  }
});
