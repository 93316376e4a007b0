// Measures the built controller beside the floor, and beside any other controller, in one lab.
import { availableParallelism, cpus } from 'node:os';
import { runCommand } from '../lab/command.ts';
import { Lab } from '../lab/lab.ts';
import { Programs } from '../lab/programs.ts';
import { Contender, type ContenderName } from './contender.ts';
import { measureFailover } from './fleet/failover.ts';
import { measureHostile } from './fleet/hostile.ts';
import { measureFleet } from './fleet/measure.ts';
import { measurePlacement } from './hosts/placement.ts';
import { measureRoll } from './hosts/roll.ts';
import { readOptions, USAGE, type Options } from './options.ts';
import { runUnder } from './programs.ts';
import { Results } from './results.ts';
import type { Column, Report, Scenario } from './scenario.ts';
import { SCENARIOS } from './scenarios.ts';
import { Stage } from './stage.ts';

/** A peer's round that takes longer is not repeated. */
const SLOW_ROUND = 20_000;

const contendersOf = ({ peer }: Options): ContenderName[] => [
  'floor',
  'kubevirt-ccm',
  ...(peer ? ['peer' as const] : []),
];

async function runRounds(
  stage: Stage,
  scenario: Scenario,
  options: Options,
  reportFor: (who: ContenderName) => Report,
): Promise<void> {
  const remaining = new Set<ContenderName>(scenario.onlyOurs ? ['kubevirt-ccm'] : contendersOf(options));
  for (let round = 0; round < (options.rounds ?? scenario.rounds ?? 3); round++) {
    // The order alternates, so that drift in the machine's speed favours nobody.
    for (const who of round % 2 === 0 ? [...remaining] : [...remaining].reverse()) {
      const contender = await Contender.create(stage, who, options.peer, scenario.config);
      const start = performance.now();
      await scenario.run(stage, contender, reportFor(who));
      if (who === 'peer' && performance.now() - start > SLOW_ROUND) remaining.delete(who);
      await contender.stop();
      await stage.reset();
    }
  }
  await stage.close();
}

await runCommand(async () => {
  const options = readOptions();
  if (!options) {
    console.log(USAGE);
    return;
  }
  const programs = new Programs();
  runUnder(options.node ?? (await programs.require('node-24')));

  const lab = await Lab.start({ durable: true, programs });
  const { gitVersion } = await lab.tenant.api.request<{ gitVersion: string }>('GET', '/version');
  const machine = `${availableParallelism()} x ${cpus()[0]?.model ?? 'CPU'}, Node.js ${process.version}, Kubernetes ${gitVersion}`;
  const results = new Results();
  try {
    for (const name of options.scenarios) {
      console.error(`Measuring ${name}`);
      const scenario = SCENARIOS[name];
      const reportFor =
        (who: Column): Report =>
        (measure, unit, ...samples) =>
          results.add(name, who, measure, unit, samples);
      if (scenario) await runRounds(await Stage.create(lab, `bench-${name}`, scenario), scenario, options, reportFor);
      else if (name === 'failover') await measureFailover(lab, reportFor('kubevirt-ccm'));
      else if (name === 'hostile') await measureHostile(lab, reportFor('kubevirt-ccm'));
      else if (name === 'placement') await measurePlacement(lab, options.rounds ?? 3, reportFor);
      else if (name === 'roll') await measureRoll(lab, options.rollTenants, reportFor);
      else await measureFleet(lab, options.tenants, reportFor);
    }
  } finally {
    // A scenario that fails does not lose the minutes before it.
    console.log(
      options.json ? JSON.stringify({ machine, results: results.rows() }) : `\n${results.table()}\n\n${machine}`,
    );
  }
});
