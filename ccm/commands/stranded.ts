import { keyOf } from '../../informers/cache/store.ts';
import { pickKeys } from '../../providers/names.ts';
import { tenantNodes, type Nodes } from '../state/nodes.ts';
import { append } from '../scheduling/groups.ts';
import type { Place } from '../scheduling/layout.ts';
import {
  findStranded,
  strandedBy,
  type Stranded,
  type StrandedPod,
  type StrandedVolume,
} from '../scheduling/stranded.ts';
import { Workloads } from '../scheduling/workloads.ts';
import { hostLabelsUnder } from '../state/moving.ts';
import { tenantStranding } from '../state/stranding.ts';
import { listed, needsInWords, inOrder } from '../scheduling/wording.ts';
import type { CommandContext } from './context.ts';
import { table } from './output.ts';
import { liveLayout, policyOf, Reading } from './work.ts';

export interface StrandedRow {
  kind: 'Pod' | 'PersistentVolumeClaim';
  namespace: string;
  name: string;
  /** None for a Pod that waits for one, or a volume that is not in use. */
  nodes: string[];
  needs: string;
  /** Whether another Node fits. */
  hasHome: boolean;
}

export interface StrandedSurvey {
  rows: StrandedRow[];
  /** Why there may be more. */
  unknown: string[];
}

function rowsOf({ pods, volumes }: Stranded): StrandedRow[] {
  const row = (
    kind: StrandedRow['kind'],
    { namespace, name }: { namespace: string; name: string },
    on: readonly { node: Place }[],
    { unmet, hasHome }: StrandedPod | StrandedVolume,
  ): StrandedRow => {
    const nodes = [...new Set(on.map(({ node }) => node.name))];
    return { kind, namespace, name, nodes, needs: needsInWords(unmet), hasHome };
  };
  const sorted = (rows: StrandedRow[]): StrandedRow[] => rows.sort((a, b) => inOrder(keyOf(a), keyOf(b)));
  return [
    ...sorted(volumes.map((found) => row('PersistentVolumeClaim', found.volume.claim, found.users, found))),
    ...sorted(pods.map((found) => row('Pod', found.pod, found.node ? [{ node: found.node }] : [], found))),
  ];
}

/** What zone-controller would find now; nothing if it is off. The caches must have been filled, since `start`. */
export async function surveyStranded(context: CommandContext, start: number): Promise<StrandedSurvey> {
  const { tenant } = context;
  const nodes = tenant.sharedCaches.built(tenantNodes);
  if (!nodes || !tenant.sharedCaches.built(tenantStranding)) return { rows: [], unknown: [] };
  const isHostLabel = hostLabelsUnder(policyOf(tenant, nodes));
  const reading = new Reading(context, start);
  try {
    const seen = await reading.looks.suspects((name) => nodes.cache.get(name), isHostLabel);
    const layout = liveLayout(nodes, seen);
    return {
      rows: rowsOf(findStranded(new Workloads(seen, layout.effort), layout, isHostLabel)),
      unknown: reading.faults,
    };
  } catch (error) {
    return { rows: [], unknown: [...reading.faults, reading.causeOf(error)] };
  } finally {
    reading.close();
  }
}

/** What would be stranded if these Nodes lost these labels. */
export async function strandedWithout(
  context: CommandContext,
  nodes: Nodes,
  labels: ReadonlyMap<string, readonly string[]>,
): Promise<StrandedSurvey> {
  if (labels.size === 0) return { rows: [], unknown: [] };
  const keys = new Set([...labels.values()].flat());
  const reading = new Reading(context, context.clock.now());
  try {
    const seen = await reading.looks.everything();
    const before = liveLayout(nodes, seen);
    const bare = (node: Place): Place => ({
      ...node,
      labels: pickKeys(node.labels, (key) => !labels.get(node.name)?.includes(key)),
    });
    const after = before.with(new Map(before.nodes.map((node) => [node.name, bare(node)])));
    const move = { before, after, nodes: [...labels.keys()] };
    const stranded = strandedBy(move, new Workloads(seen, before.effort), (key) => keys.has(key));
    return { rows: rowsOf(stranded), unknown: reading.faults };
  } catch (error) {
    return { rows: [], unknown: [...reading.faults, reading.causeOf(error)] };
  } finally {
    reading.close();
  }
}

const strandedName = (row: StrandedRow): string => `${row.kind === 'Pod' ? 'Pod' : 'claim'} ${keyOf(row)}`;

export function strandedByNode({ rows }: StrandedSurvey): Map<string, string[]> {
  const byNode = new Map<string, string[]>();
  for (const row of rows) for (const node of row.nodes) append(byNode, node, strandedName(row));
  return byNode;
}

const MOST_ROWS = 30;

/** A table under this header, of each row's name, Nodes and needs, and then `more` cells. */
export function strandedTable(
  { rows, unknown }: StrandedSurvey,
  header: readonly string[],
  more: (row: StrandedRow) => string[] = () => [],
): string[] {
  const cells = rows.slice(0, MOST_ROWS).map((row) => [strandedName(row), listed(row.nodes), row.needs, ...more(row)]);
  return [
    ...(rows.length > 0 ? table(header, cells) : []),
    ...(rows.length > MOST_ROWS ? [`... and ${rows.length - MOST_ROWS} more; -o json has all.`] : []),
    ...unknown.map((fault) => `Stranded work may be missing here: ${fault}`),
  ];
}

export const strandedLines = (survey: StrandedSurvey): string[] =>
  strandedTable(survey, ['STRANDED', 'NODE', 'NEEDS', 'WHAT TO DO'], ({ hasHome }) => [
    hasHome ? 'delete the Pod; another Node fits' : 'move the VM back, or add a Node that fits',
  ]);
