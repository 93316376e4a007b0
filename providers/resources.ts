import { fields, list, type Fields } from './untrusted.ts';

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

/** What a Pod's spec asks for, as it is written. */
interface Requests {
  init: { requests: unknown; sidecar: boolean }[];
  containers: unknown[];
  whole: unknown;
  overhead: unknown;
}

export function requestsIn(spec: Fields): Requests {
  const of = (holder: unknown): unknown => fields(fields(holder).resources).requests;
  return {
    init: list(spec.initContainers).map((each) => ({
      requests: of(each),
      sidecar: fields(each).restartPolicy === 'Always',
    })),
    containers: list(spec.containers).map(of),
    whole: of(spec),
    overhead: spec.overhead,
  };
}

/** What a Pod takes of its Node. An init container runs alone, but for the sidecars that have started before it. */
export function totalOf({ init, containers, whole, overhead }: Requests): Resources {
  let [sidecars, atStart]: [Resources, Resources] = [{}, {}];
  for (const { requests, sidecar } of init) {
    const running = sumOf([sidecars, readResources(requests)]);
    atStart = combined([atStart, running], Math.max);
    if (sidecar) sidecars = running;
  }
  const most = combined([atStart, sumOf([sidecars, ...containers.map(readResources)])], Math.max);
  return sumOf([{ ...most, ...readResources(whole) }, readResources(overhead), { pods: 1000 }]);
}
