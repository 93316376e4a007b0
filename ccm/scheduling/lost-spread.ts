import { CannotTell } from './effort.ts';
import { tally } from './fit.ts';
import { append, groupBy } from './groups.ts';
import type { Layout } from './layout.ts';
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

function movers(pods: readonly Pod[], key: string, { before, after }: Move): Pod[] {
  after.effort.spend(pods.length);
  return pods.filter((pod) => canStrand(pod) && domainOf(pod, key, before) !== domainOf(pod, key, after));
}

function skewed(spread: Spread, owners: readonly Pod[], move: Move, workloads: Workloads): LostSpread[] {
  const { key, maxSkew } = spread;
  const unlabelled = movers(owners, key, move)
    .filter((pod) => domainOf(pod, key, move.after) === undefined)
    .map((pod): LostSpread => ({ kind: 'unlabelled', pod, key }));
  const counted = movers(workloads.countedBy(spread), key, move);
  if (counted.length === 0) return unlabelled;
  const [was, is] = [tally(spread, workloads, move.before), tally(spread, workloads, move.after)];
  const skew = is.most - is.least;
  // A scale-down can leave a skew too, and that is not the move's doing.
  if (skew <= maxSkew || skew <= was.most - was.least) return unlabelled;
  return [...unlabelled, ...counted.map((pod): LostSpread => ({ kind: 'skew', pod, key, skew, maxSkew }))];
}

/** Anti-affinity binds both sides, so the Pod that moved may be the term's owner or the one that it shuns. */
function together(term: AntiAffinity, owners: readonly Pod[], move: Move, workloads: Workloads): LostSpread[] {
  const { key } = term;
  const { before, after } = move;
  const meetings = (pods: readonly Pod[], others: readonly Pod[]): LostSpread[] => {
    const moved = movers(pods, key, move);
    if (moved.length === 0) return [];
    after.effort.spend(others.length);
    const byDomain = groupBy(others, (other) => (other.terminating ? undefined : domainOf(other, key, after)));
    return moved.flatMap((pod): LostSpread[] => {
      const [was, domain] = [domainOf(pod, key, before), domainOf(pod, key, after)];
      if (domain === undefined) return [];
      const other = byDomain.get(domain)?.find((candidate) => {
        after.effort.spend(1);
        return candidate !== pod && (was === undefined || domainOf(candidate, key, before) !== was);
      });
      return other ? [{ kind: 'together', pod, key, other, domain }] : [];
    });
  };
  const shunned = workloads.selectedBy(term);
  return [...meetings(owners, shunned), ...meetings(shunned, owners)];
}

/** At most one finding a Pod, in short steps. The rules of the Pods that moved come first. */
export function* lostSpread(
  move: Move,
  workloads: Workloads,
  isHostLabel: IsHostLabel,
): Generator<LostSpread[] | CannotTell> {
  const moved = new Set(move.nodes);
  const found = new Set<Pod>();
  const owners = new Map<Spread | AntiAffinity, Pod[]>();
  const all = new Set([...workloads.podsWith('spread'), ...workloads.podsWith('antiAffinity')]);
  for (const pod of new Set([...[...all].filter(({ node }) => moved.has(node)), ...all])) {
    if (!pod.node || !canStrand(pod)) continue;
    for (const rule of [...pod.rules.antiAffinities, ...pod.rules.spreads]) append(owners, rule, pod);
    yield [];
  }
  for (const [rule, pods] of owners) {
    if (!isHostLabel(rule.key)) continue;
    const lost = move.after.effort.judge(() =>
      'maxSkew' in rule ? skewed(rule, pods, move, workloads) : together(rule, pods, move, workloads),
    );
    // Every Pod may have a rule of its own that selects all the others.
    workloads.forget(rule);
    if ('maxSkew' in rule) for (const layout of [move.before, move.after]) layout.forget(rule);
    yield lost instanceof CannotTell ? lost : lost.filter(({ pod }) => !found.has(pod) && found.add(pod));
  }
}
