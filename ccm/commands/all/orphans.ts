import { keyOf } from '../../../informers/cache/store.ts';
import { someOf } from '../output.ts';
import type { Overview } from './overview.ts';

/** The infra Services whose Cluster and VMs are gone. `names` is null if that cannot be told. */
export async function orphansOf({
  anyInfra,
  clusters,
}: Overview): Promise<{ names: string[] | null; lines: string[] }> {
  const known = new Set(clusters.map(keyOf));
  const found = (await anyInfra())?.leftovers.find((namespace, name) => known.has(keyOf({ namespace, name })));
  if (!found) return { names: null, lines: ['Cannot tell whether Clusters that are gone have left infra Services.'] };
  const line = (recorded: boolean, fate: string): string[] => {
    const names = found.filter((orphan) => orphan.recorded === recorded).map(keyOf);
    return names.length > 0 ? [`Infra Services whose Cluster and VMs are gone: ${someOf(names)}. ${fate}`] : [];
  };
  return {
    names: found.map(keyOf).sort(),
    lines: [
      ...line(true, 'The fleet closes them, and deletes them after deleteOrphansAfter.'),
      ...line(false, 'No fleet is recorded on them, so delete them yourself.'),
    ],
  };
}
