import { basedOn } from '../../../informers/cache/freshness.ts';
import type { Reader } from '../../../informers/cache/store.ts';
import type { Source } from '../../../informers/cache/view.ts';
import type { AddressSettings } from '../settings.ts';
import type { VmiIndex } from './match.ts';
import { reportOf } from './networks.ts';
import type { Vmi } from './vmi.ts';

/** The shared cache of VMIs as one tenant sees it: with the addresses that its own settings choose. */
export function withAddresses(vmis: Source<Vmi, VmiIndex>, settings: AddressSettings): Source<Vmi, VmiIndex> {
  if (settings.interfaces.length === 0 && settings.excludeCIDRs.length === 0) return vmis;
  const seen = new WeakMap<Vmi, Vmi>();
  const see = <V extends Vmi>(vmi: V): V => {
    if (!seen.has(vmi)) seen.set(vmi, { ...vmi, ...reportOf(vmi.networks, settings) });
    return seen.get(vmi) as V;
  };
  const through = <V extends Vmi>(reader: Reader<V, VmiIndex>): Reader<V, VmiIndex> => ({
    get(key) {
      const vmi = reader.get(key);
      return vmi && see(vmi);
    },
    keys: () => reader.keys(),
    values: () => reader.values().map(see),
    by: (index, value) => reader.by(index, value).map(see),
  });
  const fresh: typeof vmis.fresh = () => {
    const reader = vmis.fresh();
    return reader && basedOn([reader], through(reader));
  };
  // The view's own getters, such as its freshness, must stay live.
  return Object.assign(Object.create(vmis) as typeof vmis, through(vmis), { fresh });
}
