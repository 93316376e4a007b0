import { fields, list, type Fields } from '../../providers/untrusted.ts';

/** Amounts by resource name, in thousandths, so that sums are exact. */
export type Resources = Readonly<Record<string, number>>;

const QUANTITY = /^([\d.]+(?:[eE][-+]?\d+)?)([numkKMGTPE]?)(i?)$/;
const PREFIXES = 'num KMGTPE';

/** The API server has checked the form. */
function thousandths(quantity: unknown): number {
  const [, digits = '0', prefix = '', binary] = QUANTITY.exec(String(quantity)) ?? [];
  const power = PREFIXES.indexOf(prefix.replace('k', 'K') || ' ') - PREFIXES.indexOf(' ');
  return Math.round(Number(digits) * (binary ? 1024 : 1000) ** power * 1000);
}

export const readResources = (raw: unknown): Resources =>
  Object.fromEntries(Object.entries(fields(raw)).map(([name, quantity]) => [name, thousandths(quantity)]));

export const amountOf = (resources: Resources, name: string): number =>
  Object.hasOwn(resources, name) ? (resources[name] ?? 0) : 0;

function combined(all: readonly Resources[], combine: (a: number, b: number) => number): Resources {
  const result = new Map<string, number>();
  for (const each of all) {
    for (const [name, amount] of Object.entries(each)) result.set(name, combine(result.get(name) ?? 0, amount));
  }
  return Object.fromEntries(result);
}

export const sumOf = (all: readonly Resources[]): Resources => combined(all, (a, b) => a + b);

/** What a Pod takes of its Node. An init container runs alone, but for the sidecars that have started before it. */
export function requestsOf(spec: Fields): Resources {
  const of = (holder: unknown): Resources => readResources(fields(fields(holder).resources).requests);
  let [sidecars, atStart]: [Resources, Resources] = [{}, {}];
  for (const container of list(spec.initContainers)) {
    const running = sumOf([sidecars, of(container)]);
    atStart = combined([atStart, running], Math.max);
    if (fields(container).restartPolicy === 'Always') sidecars = running;
  }
  const most = combined([atStart, sumOf([sidecars, ...list(spec.containers).map(of)])], Math.max);
  return sumOf([{ ...most, ...of(spec) }, readResources(spec.overhead), { pods: 1000 }]);
}
