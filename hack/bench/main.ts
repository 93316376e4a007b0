// Measures the built controller beside the floor, and beside any other controller, in one lab.
import { accessSync, constants } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { runCommand } from '../lab/command.ts';
import { Lab } from '../lab/lab.ts';
import { Contender, type ContenderName } from './contender.ts';
import { Results } from './results.ts';
import { SCENARIOS } from './scenarios.ts';
import { Stage } from './stage.ts';

const USAGE = `Usage: npm run bench -- [--only <scenario>,...] [--peer <binary>] [--rounds <n>] [--json]
Scenarios: ${Object.keys(SCENARIOS).join(', ')}`;
/** A peer's round that takes longer is not repeated. */
const SLOW_ROUND = 20_000;

await runCommand(async () => {
  const { values } = parseArgs({
    options: {
      only: { type: 'string', multiple: true },
      peer: { type: 'string' },
      rounds: { type: 'string' },
      json: { type: 'boolean' },
      help: { type: 'boolean' },
    },
  });
  const only = values.only?.flatMap((list) => list.split(','));
  if (values.help) {
    console.log(USAGE);
    return;
  }
  if (only?.some((name) => !(name in SCENARIOS)) || !/^[1-9]\d*$/.test(values.rounds ?? '1')) throw new Error(USAGE);
  const peer = values.peer && resolve(process.env.INIT_CWD ?? '.', values.peer);
  if (peer) accessSync(peer, constants.X_OK);
  const contenders: ContenderName[] = ['floor', 'kubevirt-ccm', ...(peer ? ['peer' as const] : [])];

  const lab = await Lab.start({ durable: true });
  const results = new Results();
  for (const [name, scenario] of Object.entries(SCENARIOS).filter(([name]) => only?.includes(name) ?? true)) {
    console.error(`Measuring ${name}`);
    const stage = await Stage.create(lab, `bench-${name}`, scenario);
    // At five Nodes a second, a peer would need a quarter of an hour for the scale case.
    const remaining = new Set(contenders.filter((who) => who !== 'peer' || name !== 'scale' || only));
    if (scenario.onlyOurs) for (const who of ['floor', 'peer'] as const) remaining.delete(who);
    for (let round = 0; round < Number(values.rounds ?? scenario.rounds ?? 3); round++) {
      // The order alternates, so that drift in the machine's speed favours nobody.
      for (const who of round % 2 === 0 ? [...remaining] : [...remaining].reverse()) {
        const contender = await Contender.create(stage, who, peer, scenario.config);
        const start = performance.now();
        await scenario.run(stage, contender, (measure, unit, ...samples) =>
          results.add(name, who, measure, unit, samples),
        );
        if (who === 'peer' && performance.now() - start > SLOW_ROUND) remaining.delete(who);
        await contender.stop();
        await stage.reset();
      }
    }
    await stage.close();
  }

  const { gitVersion } = await lab.tenant.api.request<{ gitVersion: string }>('GET', '/version');
  const machine = `${availableParallelism()} x ${cpus()[0]?.model ?? 'CPU'}, Node.js ${process.version}, Kubernetes ${gitVersion}`;
  console.log(
    values.json ? JSON.stringify({ machine, results: results.rows() }) : `\n${results.table(contenders)}\n\n${machine}`,
  );
});
