// Mixes ordinary changes with faults over two replicas, checking throughout and at the end. The seed fixes the steps,
// though not how they interleave with the controllers' work.
import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { assignAddresses } from '../lab/balancers.ts';
import { Chart } from '../lab/chart.ts';
import { runCommand } from '../lab/command.ts';
import { Lab } from '../lab/lab.ts';
import { runPods } from '../lab/pods.ts';
import { Simulator } from '../lab/simulator.ts';
import { duration } from '../lab/table.ts';
import { eventually } from '../lab/wait.ts';
import { differences, watchInvariants } from './checks.ts';
import { Dice } from './dice.ts';
import { Faults, Replica } from './faults.ts';
import { CONFIG, Workload } from './workload.ts';

const [namespace, clusterName] = ['tenant-soak', 'soak'];
/** Steps between full checks, since later changes can repair what a fault left wrong. */
const CHECKPOINT = 50;

await runCommand(async () => {
  const { values } = parseArgs({ options: { seed: { type: 'string' }, steps: { type: 'string', default: '1500' } } });
  const { seed = String(randomInt(1e6)), steps } = values;
  if (!/^\d+$/.test(steps)) throw new Error('Usage: npm run soak -- [--seed <text>] [--steps <number>]');
  console.log(`Seed ${seed}, ${steps} steps`);

  const lab = await Lab.start();
  await lab.infra.api.namespaces.create({ metadata: { name: namespace } });
  const dice = new Dice(seed);
  const workload = new Workload(lab, new Simulator(lab.infra.api, lab.tenant.api, namespace, clusterName), dice);
  const violations = await watchInvariants(lab, namespace, workload);
  await Promise.all([runPods(lab.tenant.api), assignAddresses(lab.infra.api, namespace), workload.setUp()]);
  const rights = await new Chart(lab).rights({ clusterName, config: CONFIG }, namespace);
  const spec = { namespace, clusterName, config: CONFIG, rights };
  const replicas = [await Replica.start(lab, 'h2', spec), await Replica.start(lab, 'http/1.1', spec)];
  const faults = new Faults(lab, replicas, dice);

  const check = (problems: string[]): void => {
    const ended = replicas.filter(({ controller }) => !controller.running).map(({ name }) => `${name} has exited`);
    const all = [...ended, ...new Set(violations), ...problems];
    if (all.length > 0) throw new Error(all.join('\n'));
  };
  const converge = async (): Promise<void> => {
    await faults.heal(Infinity);
    const healed = performance.now();
    await eventually(async () => check(await differences(lab, namespace, workload)), {
      timeout: 90_000,
      interval: 100,
    });
    console.log(`Every Node and Service is right ${duration(performance.now() - healed)} after the faults end`);
  };
  try {
    for (let step = 1; step <= Number(steps); step++) {
      await faults.heal(step);
      const [stamp, fault] = [new Date().toISOString().slice(11, 23), dice.oneIn(6)];
      console.log(
        `${stamp} ${String(step).padStart(5)} ${fault ? `FAULT: ${await faults.inject(step)}` : await workload.step()}`,
      );
      await sleep(dice.below(300));
      check([]);
      if (step % CHECKPOINT === 0) await converge();
    }
    await converge();
    console.log(`Passed, with ${workload.workers.length} workers and ${workload.balancers.length} Services in all`);
  } catch (error) {
    for (const { name, controller } of replicas) {
      console.error(`\nThe end of the log of ${name}:\n${controller.process.stderr.split('\n').slice(-60).join('\n')}`);
    }
    throw new Error(`${(error as Error).message}\nRepeat with: npm run soak -- --seed ${seed} --steps ${steps}`);
  }
});
