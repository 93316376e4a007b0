import type { V1Taint } from '@kubernetes/client-node';
import { OWN_PREFIX } from '../../providers/names.ts';
import type { Effort } from './effort.ts';
import { remembered } from './groups.ts';
import { LabelIndex } from './label-index.ts';
import { allows, type NodeRule } from './node-rule.ts';
import type { Spread, Toleration } from './pod.ts';
import type { Resources } from '../../providers/resources.ts';
import { valueAt, type Labelled } from './selector.ts';

/** A Node as the scheduler sees it; or a host, when VMs are placed. */
export interface Place extends Labelled {
  taints: readonly V1Taint[];
  /** Some of its labels are not known. */
  labelsCut?: true;
  /** Nor are those copied from its host, beyond zone and region. */
  tooLarge?: true;
  /** Absent where room is not judged. */
  allocatable?: Resources;
}

export const tolerates = (tolerations: readonly Toleration[], taints: readonly V1Taint[]): boolean =>
  taints.every(
    (taint) =>
      taint.effect === 'PreferNoSchedule' ||
      tolerations.some(
        ({ key, value, effect }) =>
          (!effect || effect === taint.effect) &&
          (!key || key === taint.key) &&
          (value === undefined || value === (taint.value ?? '')),
      ),
  );

/** Taints with these prefixes tell of a state, such as a cordon or a restart, and go when it does. */
const PASSING = ['node.kubernetes.io/', 'node.cloudprovider.kubernetes.io/', OWN_PREFIX];
const isLasting = ({ key }: V1Taint): boolean => !PASSING.some((prefix) => key.startsWith(prefix));

export const cordoned = (node: Place): Place => ({
  ...node,
  taints: [...node.taints, { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' }],
});

/** The Nodes and their labels at one moment, real or foreseen. */
export class Layout {
  private readonly byName: Map<string, Place>;
  private readonly index: LabelIndex<Place>;
  private readonly homes = new Map<NodeRule, boolean>();
  private lastingOnes?: Layout;
  private readonly counted = new Map<Spread['among'], Map<string, Domains>>();

  constructor(
    readonly nodes: readonly Place[],
    readonly effort: Effort,
  ) {
    effort.spend(nodes.length);
    this.byName = new Map(nodes.map((node) => [node.name, node]));
    this.index = new LabelIndex(nodes, effort);
  }

  /** The same Nodes, once each is up and uncordoned. */
  get lasting(): Layout {
    const settle = (node: Place): Place =>
      node.taints.every(isLasting) ? node : { ...node, taints: node.taints.filter(isLasting) };
    return (this.lastingOnes ??= new Layout(this.nodes.map(settle), this.effort));
  }

  get(name: string): Place | undefined {
    return this.byName.get(name);
  }

  /** The same Nodes, with these replaced or, for `undefined`, gone. */
  with(changes: ReadonlyMap<string, Place | undefined>): Layout {
    const nodes = this.nodes.map((node) => (changes.has(node.name) ? changes.get(node.name) : node));
    return new Layout(
      nodes.filter((node) => node !== undefined),
      this.effort,
    );
  }

  allows(rule: NodeRule, node: Place): boolean {
    this.effort.spend(rule.steps);
    return allows(rule, node);
  }

  tolerates(tolerations: readonly Toleration[], { taints }: Place): boolean {
    this.effort.spend(taints.length * (tolerations.length + 1));
    return tolerates(tolerations, taints);
  }

  /** Whether any Node fits the rule. */
  hasNodeFor(rule: NodeRule): boolean {
    return remembered(this.homes, rule, () =>
      (rule.clauses[0] ?? [[]]).some((term) => this.index.candidates(term).some((node) => this.allows(rule, node))),
    );
  }

  /** Whether one Node fits all of the rules, and has no taint beyond the tolerations. */
  hasNodeForAll(rules: readonly NodeRule[], tolerations: readonly Toleration[]): boolean {
    this.effort.spend(rules.length);
    const fits = (node: Place): boolean =>
      rules.every((rule) => this.allows(rule, node)) && this.tolerates(tolerations, node);
    const terms = rules.findLast(({ clauses }) => clauses.length > 0)?.clauses[0] ?? [[]];
    return terms.some((term) => this.index.candidates(term).some(fits));
  }

  forget({ among }: Spread): void {
    this.counted.delete(among);
  }

  domains({ among, key }: Spread): Domains {
    const byKey = remembered(this.counted, among, () => new Map<string, Domains>());
    return remembered(byKey, key, () => {
      const { keys, rule, tolerations } = among;
      const byNode = new Map<string, string>();
      this.effort.spend(this.nodes.length * keys.length);
      for (const node of this.nodes) {
        if (keys.some((label) => valueAt(node, label) === undefined)) continue;
        if ((rule && !this.allows(rule, node)) || (tolerations && !this.tolerates(tolerations, node))) continue;
        byNode.set(node.name, valueAt(node, key) ?? '');
      }
      return { byNode, count: new Set(byNode.values()).size };
    });
  }
}

/** The domains that a spread constraint counts, and which of them each Node is in. */
export interface Domains {
  byNode: ReadonlyMap<string, string>;
  count: number;
}
