import { keyOf, Store, type Indexes, type IndexReader, type Reader, type Stored } from '../../informers/cache/store.ts';
import type { DisruptionBudget } from './disruption-budget.ts';
import { CannotTell, type Effort } from './effort.ts';
import { groupBy, remembered } from './groups.ts';
import { LabelIndex } from './label-index.ts';
import type { NodeRule } from './node-rule.ts';
import { workloadKey, type AntiAffinity, type Pod, type Spread, type Workload } from './pod.ts';
import { matches, stepsOf, type Labelled, type Term } from './selector.ts';
import { isPinned, type Volume } from './volume.ts';

export type PodIndex = 'node' | 'namespace' | 'claim' | 'rule';

export const claimKey = ({ namespace, name }: { namespace: string; name: string }): string => `${namespace}/${name}`;

/** The kinds of rule that a Pod has. One that is too long to read may have any. */
function kindsOf({ rules: { node, spreads, antiAffinities, oversized } }: Pod): string[] {
  const has = { node: node.clauses.length, spread: spreads.length, antiAffinity: antiAffinities.length };
  return Object.entries(has).flatMap(([kind, count]) => (count > 0 || oversized ? kind : []));
}

export const POD_INDEXES: Indexes<Pod, PodIndex> = {
  node: ({ node, finished }) => (finished ? [] : [node]),
  namespace: ({ node, namespace, finished }) => (node && !finished ? [namespace] : []),
  claim: ({ namespace, claims, ephemeral }) => [...claims, ...ephemeral].map((name) => claimKey({ namespace, name })),
  rule: kindsOf,
};
export const VOLUME_INDEXES: Indexes<Volume, 'claim'> = {
  claim: (volume) => (isPinned(volume) ? [claimKey(volume.claim)] : []),
};
export const BUDGET_INDEXES: Indexes<DisruptionBudget, 'namespace'> = { namespace: ({ namespace }) => [namespace] };

/** Budgets and namespaces are absent where they are not known. */
export interface Contents {
  pods: Pick<IndexReader<Pod, PodIndex>, 'by' | 'indexed'>;
  volumes: Pick<IndexReader<Volume, 'claim'>, 'by' | 'indexed' | 'values'>;
  budgets?: Pick<Reader<DisruptionBudget, 'namespace'>, 'by'>;
  namespaces?: Pick<Reader<Labelled>, 'get'>;
}

/** For objects that are in no cache. */
export function indexed<T extends Stored, I extends string>(
  items: readonly T[],
  indexes: Indexes<T, I>,
): IndexReader<T, I> {
  const store = new Store(indexes);
  store.replace(new Map(items.map((item) => [keyOf(item), item])), 'list');
  return store;
}

/** Questions about a tenant's Pods, volumes and budgets. It remembers its answers, so make a new one when those change. */
export class Workloads {
  private readonly indexes = new Map<string, LabelIndex<Pod>>();
  private readonly selected = new Map<Spread | AntiAffinity, readonly Pod[]>();
  private readonly replicas = new Map<string, Map<string, Pod[]>>();
  private byRule?: Map<NodeRule, Volume[]>;

  constructor(
    private readonly contents: Contents,
    private readonly effort: Effort,
  ) {}

  /** The volumes that do not fit every Node. */
  get volumesByRule(): ReadonlyMap<NodeRule, readonly Volume[]> {
    return (this.byRule ??= groupBy(this.contents.volumes.values().filter(isPinned), ({ rule }) => rule));
  }

  /** The empty name gives those that wait for a Node. */
  podsOn(node: string): Pod[] {
    return this.counted(this.contents.pods.by('node', node));
  }

  podsWith(rule: 'node' | 'spread' | 'antiAffinity'): Pod[] {
    return this.counted(this.contents.pods.by('rule', rule));
  }

  /** Those of its volumes that do not fit every Node. */
  volumesOf({ namespace, claims }: Pod): Volume[] {
    this.effort.spend(claims.length);
    return claims.flatMap((name) => this.contents.volumes.by('claim', claimKey({ namespace, name })));
  }

  /** Scheduled or not. */
  usersOf({ claim }: Volume): Pod[] {
    return this.counted(this.contents.pods.by('claim', claimKey(claim)));
  }

  /** A generic ephemeral volume ends with its Pod, whose successor gets a new one wherever it starts. */
  isEphemeral(volume: Volume): boolean {
    return this.usersOf(volume).some(({ ephemeral }) => ephemeral.includes(volume.claim.name));
  }

  /** Those of its Pods that have a Node, and are not on their way out. */
  replicasOf(workload: Workload): readonly Pod[] {
    const { namespace } = workload;
    const group = (): Map<string, Pod[]> =>
      groupBy(this.scheduledIn(namespace), (pod) => (pod.terminating ? undefined : workloadKey(pod.workload)));
    return this.counted(remembered(this.replicas, namespace, group).get(workloadKey(workload)) ?? []);
  }

  /** Those that the Eviction API asks before it lets the Pod go. */
  budgetsOf(pod: Pod): DisruptionBudget[] {
    if (pod.pending || pod.terminating) return [];
    const { budgets } = this.contents;
    if (!budgets) throw new CannotTell('the disruption budgets are not known');
    return budgets.by('namespace', pod.namespace).filter(({ selector }) => {
      this.effort.spend(stepsOf(selector ?? []));
      return selector !== undefined && matches(selector, pod);
    });
  }

  /** The scheduled Pods of a namespace that a selector selects. */
  select(namespace: string, selector: Term): Pod[] {
    const make = (): LabelIndex<Pod> => new LabelIndex(this.scheduledIn(namespace), this.effort);
    return remembered(this.indexes, namespace, make).select(selector);
  }

  /** The Pods that a constraint counts. For the scheduler an empty selector counts none. */
  countedBy(spread: Spread): readonly Pod[] {
    const { namespace, selector } = spread;
    return remembered(this.selected, spread, () =>
      selector?.length ? this.select(namespace, selector).filter(({ terminating }) => !terminating) : [],
    );
  }

  /** The scheduled Pods that a term selects. */
  selectedBy(term: AntiAffinity): readonly Pod[] {
    return remembered(this.selected, term, () => {
      const namespaces = term.namespaceSelector ? this.contents.pods.indexed('namespace') : new Set(term.namespaces);
      return [...namespaces].flatMap((name) => (this.reaches(term, name) ? this.select(name, term.selector) : []));
    });
  }

  forget(rule: Spread | AntiAffinity): void {
    this.selected.delete(rule);
  }

  selects(term: AntiAffinity, pod: Pod): boolean {
    this.effort.spend(stepsOf(term.selector));
    return matches(term.selector, pod) && this.reaches(term, pod.namespace);
  }

  private reaches({ namespaces, namespaceSelector }: AntiAffinity, name: string): boolean {
    this.effort.spend((namespaces.length >> 4) + stepsOf(namespaceSelector ?? []));
    if (namespaces.includes(name) || namespaceSelector?.length === 0) return true;
    if (!namespaceSelector) return false;
    if (!this.contents.namespaces) throw new CannotTell("the namespaces' labels are not known");
    return matches(namespaceSelector, this.contents.namespaces.get(name) ?? { name, labels: {} });
  }

  private scheduledIn(namespace: string): Pod[] {
    return this.counted(this.contents.pods.by('namespace', namespace));
  }

  private counted<T>(items: T[]): T[] {
    this.effort.spend(items.length);
    return items;
  }
}
