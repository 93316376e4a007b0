import { basedOn } from '../../../informers/cache/freshness.ts';
import type { Reader } from '../../../informers/cache/store.ts';
import type { Source } from '../../../informers/cache/view.ts';
import type { AddressSettings } from '../settings.ts';
import type { AddressBook } from './address-book.ts';
import { checkedReport } from './address-check.ts';
import type { VmiIndex } from './match.ts';
import type { Vmi } from './vmi.ts';

/** The shared cache of VMIs as one tenant sees it: with the addresses that its settings choose, checked. */
export function withAddresses(
  vmis: Source<Vmi, VmiIndex>,
  { namespace, settings, book }: { namespace: string; settings: AddressSettings; book: AddressBook },
): Source<Vmi, VmiIndex> {
  const seen = new WeakMap<Vmi, { version: number; vmi: Vmi }>();
  const see = <V extends Vmi>(vmi: V): V => {
    const { version } = book;
    if (seen.get(vmi)?.version !== version) {
      seen.set(vmi, { version, vmi: { ...vmi, ...checkedReport(namespace, vmi, settings, book) } });
    }
    return seen.get(vmi)?.vmi as V;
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
