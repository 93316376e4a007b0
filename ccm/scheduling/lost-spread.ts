import { tally } from './fit.ts';
import { append, groupBy } from './groups.ts';
import type { Layout } from './layout.ts';
import type { Effort } from './limits.ts';
import type { IsHostLabel } from './node-rule.ts';
import type { AntiAffinity, Pod, Spread } from './pod.ts';
import { valueAt } from './selector.ts';
import { canStrand, type Move } from './stranded.ts';
import type { Workloads } from './workloads.ts';

// Whose spread constraint or anti-affinity a move breaks.

/** A Pod on a Node that moved, and what its new place breaks. */
export type LostSpread = { pod: Pod; key: string } & (
  | { kind: 'skew'; skew: number; maxSkew: number }
  | { kind: 'unlabelled' }
  | { kind: 'together'; other: Pod; domain: string }
);

function domainOf(pod: Pod, key: string, layout: Layout): string | undefined {
  const node = layout.get(pod.node);
  return node && valueAt(node, key);
}

function ownersOf<R extends { key: string }>(
  workloads: Workloads,
  rulesOf: (pod: Pod) => readonly R[],
  isHostLabel: IsHostLabel,
  effort: Effort,
): Map<R, Pod[]> {
  const owners = new Map<R, Pod[]>();
  for (const pod of workloads.pods) {
    if (!pod.node || !canStrand(pod)) continue;
    effort.spend(rulesOf(pod).length);
    for (const rule of rulesOf(pod)) if (isHostLabel(rule.key)) append(owners, rule, pod);
  }
  return owners;
}

/** The spread constraints and anti-affinities over labels that move, by the Nodes whose Pods they concern. */
export class SpreadRules {
  private readonly workloads: Workloads;
  private readonly spreadOwners: Map<Spread, Pod[]>;
  private readonly termOwners: Map<AntiAffinity, Pod[]>;
  private readonly spreadsByNode = new Map<string, Spread[]>();
  private readonly termsByNode = new Map<string, AntiAffinity[]>();

  constructor(workloads: Workloads, isHostLabel: IsHostLabel, effort: Effort) {
    this.workloads = workloads;
    this.spreadOwners = ownersOf(workloads, ({ rules }) => rules.spreads, isHostLabel, effort);
    this.termOwners = ownersOf(workloads, ({ rules }) => rules.antiAffinities, isHostLabel, effort);
    const nodesOf = (...lists: (readonly Pod[])[]): Set<string> => new Set(lists.flat().map(({ node }) => node));
    for (const [spread, owners] of this.spreadOwners) {
      for (const node of nodesOf(owners, workloads.countedBy(spread))) append(this.spreadsByNode, node, spread);
    }
    for (const [term, owners] of this.termOwners) {
      for (const node of nodesOf(owners, workloads.shunnedBy(term))) append(this.termsByNode, node, term);
    }
  }

  /** At most one finding a Pod. */
  brokenBy(move: Move): LostSpread[] {
    const concerned = <R>(byNode: Map<string, R[]>): R[] => [
      ...new Set(move.nodes.flatMap((node) => byNode.get(node) ?? [])),
    ];
    const moved = new Set(move.nodes);
    const all = [
      ...concerned(this.spreadsByNode).flatMap((spread) => this.skewed(spread, move, moved)),
      ...concerned(this.termsByNode).flatMap((term) => this.together(term, move, moved)),
    ];
    return [...new Map(all.map((lost) => [lost.pod, lost])).values()];
  }

  private movers(pods: readonly Pod[], key: string, { before, after }: Move, moved: Set<string>): Pod[] {
    after.effort.spend(pods.length);
    return pods.filter(
      (pod) => moved.has(pod.node) && canStrand(pod) && domainOf(pod, key, before) !== domainOf(pod, key, after),
    );
  }

  private skewed(spread: Spread, move: Move, moved: Set<string>): LostSpread[] {
    const { key, maxSkew } = spread;
    const unlabelled = this.movers(this.spreadOwners.get(spread) ?? [], key, move, moved)
      .filter((pod) => domainOf(pod, key, move.after) === undefined)
      .map((pod): LostSpread => ({ kind: 'unlabelled', pod, key }));
    const movers = this.movers(this.workloads.countedBy(spread), key, move, moved);
    if (movers.length === 0) return unlabelled;
    const [was, is] = [tally(spread, this.workloads, move.before), tally(spread, this.workloads, move.after)];
    const skew = is.most - is.least;
    // A scale-down can leave a skew too, and that is not the move's doing.
    if (skew <= maxSkew || skew <= was.most - was.least) return unlabelled;
    return [...movers.map((pod): LostSpread => ({ kind: 'skew', pod, key, skew, maxSkew })), ...unlabelled];
  }

  /** Anti-affinity binds both sides, so the Pod that moved may be the term's owner or the one that it shuns. */
  private together(term: AntiAffinity, move: Move, moved: Set<string>): LostSpread[] {
    const { key } = term;
    const { before, after } = move;
    const meetings = (pods: readonly Pod[], others: readonly Pod[]): LostSpread[] => {
      const movers = this.movers(pods, key, move, moved);
      if (movers.length === 0) return [];
      after.effort.spend(others.length);
      const byDomain = groupBy(others, (other) => (other.terminating ? undefined : domainOf(other, key, after)));
      return movers.flatMap((pod): LostSpread[] => {
        const [was, domain] = [domainOf(pod, key, before), domainOf(pod, key, after)];
        if (domain === undefined) return [];
        const other = byDomain.get(domain)?.find((candidate) => {
          after.effort.spend(1);
          return candidate !== pod && (was === undefined || domainOf(candidate, key, before) !== was);
        });
        return other ? [{ kind: 'together', pod, key, other, domain }] : [];
      });
    };
    const [owners, shunned] = [this.termOwners.get(term) ?? [], this.workloads.shunnedBy(term)];
    return [...meetings(shunned, owners), ...meetings(owners, shunned)];
  }
}
