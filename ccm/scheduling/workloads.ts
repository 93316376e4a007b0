import { append, groupBy, remembered } from './groups.ts';
import { LabelIndex } from './label-index.ts';
import type { Effort } from './limits.ts';
import type { NodeRule } from './node-rule.ts';
import type { AntiAffinity, Pod, Spread, Workload } from './pod.ts';
import { matches, stepsOf, type Labelled, type Term } from './selector.ts';
import type { Volume } from './volume.ts';

export interface Contents {
  pods: readonly Pod[];
  volumes: readonly Volume[];
  /** Needed only for a `namespaceSelector` that is not empty. */
  namespaces?: readonly Labelled[];
}

export const claimKey = ({ namespace, name }: { namespace: string; name: string }): string => `${namespace}/${name}`;

/** A tenant's Pods and volumes, indexed. Nothing here depends on the Nodes' labels, so one serves many layouts. */
export class Workloads {
  readonly pods: readonly Pod[];
  readonly volumes: readonly Volume[];
  readonly volumesByRule: ReadonlyMap<NodeRule, readonly Volume[]>;
  private readonly effort: Effort;
  private readonly namespaces: ReadonlyMap<string, Labelled>;
  private readonly byNode: Map<string, Pod[]>;
  private readonly byNamespace: Map<string, Pod[]>;
  private readonly byClaim: Map<string, Volume>;
  private readonly users = new Map<string, Pod[]>();
  private readonly indexes = new Map<string, LabelIndex<Pod>>();
  private readonly selected = new Map<Spread | AntiAffinity, readonly Pod[]>();
  private replicas?: Map<Workload, Pod[]>;

  constructor({ pods, volumes, namespaces = [] }: Contents, effort: Effort) {
    this.pods = pods;
    this.volumes = volumes;
    this.effort = effort;
    this.namespaces = new Map(namespaces.map((namespace) => [namespace.name, namespace]));
    this.byNode = groupBy(pods, ({ node }) => node || undefined);
    this.byNamespace = groupBy(pods, ({ node, namespace }) => (node ? namespace : undefined));
    this.byClaim = new Map(volumes.map((volume) => [claimKey(volume.claim), volume]));
    this.volumesByRule = groupBy(volumes, ({ rule }) => rule);
    for (const pod of pods) {
      for (const name of pod.claims) append(this.users, claimKey({ namespace: pod.namespace, name }), pod);
    }
  }

  podsOn(node: string): readonly Pod[] {
    const pods = this.byNode.get(node) ?? [];
    this.effort.spend(pods.length);
    return pods;
  }

  /** Those of its volumes that do not fit every Node. */
  volumesOf({ namespace, claims }: Pod): Volume[] {
    this.effort.spend(claims.length);
    return claims.flatMap((name) => this.byClaim.get(claimKey({ namespace, name })) ?? []);
  }

  /** Those of its Pods that have a Node, and are not on their way out. */
  replicasOf(workload: Workload): readonly Pod[] {
    this.replicas ??= groupBy(this.pods, (pod) => (pod.node && !pod.terminating ? pod.workload : undefined));
    const pods = this.replicas.get(workload) ?? [];
    this.effort.spend(pods.length);
    return pods;
  }

  /** Scheduled or not. */
  usersOf({ claim }: Volume): readonly Pod[] {
    return this.users.get(claimKey(claim)) ?? [];
  }

  /** The scheduled Pods of a namespace that a selector selects. */
  select(namespace: string, selector: Term): Pod[] {
    const make = (): LabelIndex<Pod> => new LabelIndex(this.byNamespace.get(namespace) ?? [], this.effort);
    return remembered(this.indexes, namespace, make).select(selector);
  }

  /** The Pods that a constraint counts. For the scheduler an empty selector counts none. */
  countedBy(spread: Spread): readonly Pod[] {
    const { namespace, selector } = spread;
    return remembered(this.selected, spread, () =>
      selector?.length ? this.select(namespace, selector).filter(({ terminating }) => !terminating) : [],
    );
  }

  /** The scheduled Pods that a term keeps its owner away from. */
  shunnedBy(term: AntiAffinity): readonly Pod[] {
    return remembered(this.selected, term, () => {
      const namespaces = term.namespaceSelector ? this.byNamespace.keys() : new Set(term.namespaces);
      return [...namespaces].flatMap((name) => (this.reaches(term, name) ? this.select(name, term.selector) : []));
    });
  }

  reaches({ namespaces, namespaceSelector }: AntiAffinity, name: string): boolean {
    this.effort.spend((namespaces.length >> 4) + stepsOf(namespaceSelector ?? []));
    if (namespaces.includes(name)) return true;
    return (
      namespaceSelector !== undefined && matches(namespaceSelector, this.namespaces.get(name) ?? { name, labels: {} })
    );
  }
}
