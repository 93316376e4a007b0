import { setTimeout as sleep } from 'node:timers/promises';
import type { Contender } from './contender.ts';
import { isInitialized, NEVER, timed, type Stage } from './stage.ts';

export const SAMPLES = 30;
export const PAUSE = 40;
/** The Go controller reads the infra cluster five times a second at most, and no flag changes that. */
export const JOIN_PAUSE = 250;

/** Takes samples one at a time with a pause before each, and gives up at the first "never". */
export async function sample(
  names: string[],
  take: (name: string) => Promise<number>,
  pause = PAUSE,
): Promise<number[]> {
  const samples = [];
  for (const name of names) {
    await sleep(pause);
    samples.push(await take(name));
    if (samples.includes(NEVER)) return [NEVER];
  }
  return samples;
}

export function timeJoin(stage: Stage, { floor }: Pick<Contender, 'floor'>, name: string): Promise<number> {
  const join = async (): Promise<void> => {
    const node = await stage.sim.guests.join(name);
    await floor?.initialize(node, stage.placement(name));
  };
  return timed(stage.nodes, () => isInitialized(stage.nodes.items.get(name)), join);
}

export const timeJoins = (stage: Stage, contender: Pick<Contender, 'floor'>, names: string[]): Promise<number[]> =>
  sample(names, (name) => timeJoin(stage, contender, name), JOIN_PAUSE);
