import { keyOf } from '../../informers/cache/store.ts';
import { pickKeys } from '../../providers/names.ts';
import { Effort } from '../scheduling/effort.ts';
import { append } from '../scheduling/groups.ts';
import type { Place } from '../scheduling/layout.ts';
import { strandedBy, type Stranded, type StrandedPod, type StrandedVolume } from '../scheduling/stranded.ts';
import { inOrder, listed, needsInWords } from '../scheduling/wording.ts';
import { tenantStranding } from '../state/stranding.ts';
import { tenantWorkloads } from '../state/workload-caches.ts';
import type { CommandContext } from './context.ts';
import { within } from './deadline.ts';
import { table } from './output.ts';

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

/** Waits for Pods and volumes to be read and judged. What the time does not suffice for is told as unknown. */
export async function untilJudged(context: CommandContext): Promise<void> {
  const stranding = context.tenant.sharedCaches.built(tenantStranding);
  if (stranding) await within(context, () => stranding.settled()).catch(() => undefined);
}

/** What is stranded now; nothing if zone-controller is off. */
export async function surveyStranded(context: CommandContext): Promise<StrandedSurvey> {
  await untilJudged(context);
  const found = context.tenant.sharedCaches.built(tenantStranding)?.survey();
  return found ? { rows: rowsOf(found), unknown: found.unknown } : { rows: [], unknown: [] };
}

/** What would be stranded if these Nodes lost these labels. */
export async function strandedWithout(
  context: CommandContext,
  labels: ReadonlyMap<string, readonly string[]>,
): Promise<StrandedSurvey> {
  if (labels.size === 0) return { rows: [], unknown: [] };
  const keys = new Set([...labels.values()].flat());
  const { use } = context.tenant.sharedCaches.context;
  use(tenantStranding);
  await untilJudged(context);
  const state = use(tenantWorkloads);
  const { layout: before, workloads } = state.snapshot(new Effort());
  const bare = (node: Place): Place => ({
    ...node,
    labels: pickKeys(node.labels, (key) => !labels.get(node.name)?.includes(key)),
  });
  const after = before.with(new Map(before.nodes.map((node) => [node.name, bare(node)])));
  const found = strandedBy({ before, after, nodes: [...labels.keys()] }, workloads, (key) => keys.has(key));
  return { rows: rowsOf(found), unknown: [...state.faults(), ...found.unknown] };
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
