import type { Nodes } from '../../state/nodes.ts';
import { Agenda } from './agenda.ts';
import { FEW_NODES, MOST_COMPARISONS, type Looks, type Seen } from './looks.ts';
import type { Place } from '../../scheduling/layout.ts';
import { Effort, OverLimit } from '../../scheduling/limits.ts';
import { SpreadRules, type LostSpread } from '../../scheduling/lost-spread.ts';
import type { IsHostLabel } from '../../scheduling/node-rule.ts';
import type { Stranded } from '../../scheduling/stranded.ts';
import { Workloads } from '../../scheduling/workloads.ts';
import { layoutOf, hostLabelsUnder, placeOf } from '../../state/moving.ts';
import type { Suspects } from './suspects.ts';

/** The Node of a Pod that has none. */
const UNSCHEDULED = '';

/** A look that is over a limit would be so again, so it counts as made. One that fails otherwise stays due. */
async function attempted<T>(look: () => Promise<T>, made: () => void): Promise<T> {
  try {
    const result = await look();
    made();
    return result;
  } catch (error) {
    if (error instanceof OverLimit) made();
    throw error;
  }
}

/** Finds what is stranded and whose spread is lost, and keeps the first true. One term has one. */
export class Findings {
  readonly agenda: Agenda;
  found: Stranded = { pods: [], volumes: [] };
  private readonly nodes: Nodes;
  private readonly looks: Looks;
  private readonly suspects: Suspects;
  private readonly isHostLabel: IsHostLabel;

  constructor(nodes: Nodes, looks: Looks, suspects: Suspects) {
    this.nodes = nodes;
    this.looks = looks;
    this.suspects = suspects;
    this.isHostLabel = hostLabelsUnder(nodes.policy);
    this.agenda = new Agenda(this.isHostLabel);
  }

  /** For more Nodes than a few, one list of all Pods is the cheaper. */
  get nearIsDue(): boolean {
    const { moved, hasDeparture } = this.agenda;
    return moved.size <= FEW_NODES && (moved.size > 0 || hasDeparture || this.suspects.departed.overdue.length > 0);
  }

  get surveyIsDue(): boolean {
    return !this.agenda.surveyed || this.agenda.formerLabels.size > 0 || this.agenda.moved.size > FEW_NODES;
  }

  judge(seen?: Seen): void {
    this.found = this.suspects.judge(this.nodes.cache.values(), this.isHostLabel, seen);
  }

  /** The Nodes that have moved, so that what is stranded there is told without waiting for a survey; and any successors. */
  async lookNear(): Promise<void> {
    const items = this.agenda.items();
    const { departed } = this.suspects;
    const { overdue } = departed;
    const nodes = [...items.moved.keys(), ...(overdue.length > 0 ? [UNSCHEDULED] : [])];
    const look = async (): Promise<void> => {
      const seen = await this.looks.near(nodes);
      departed.forget(overdue);
      this.judge(seen);
    };
    await attempted(look, () => {
      departed.forget(overdue);
      this.agenda.covered(items, false);
    });
  }

  /** All Pods. Resolves with those whose spread was broken by the moves since the last survey. */
  survey(): Promise<LostSpread[]> {
    const { agenda, looks, nodes, isHostLabel } = this;
    const items = agenda.items();
    const forSpread = agenda.formerLabels.size > 0;
    const look = async (): Promise<LostSpread[]> => {
      const seen = await (forSpread
        ? looks.everything()
        : looks.suspects((name) => nodes.cache.get(name), isHostLabel));
      this.judge(seen);
      return forSpread ? this.lostSpread(seen) : [];
    };
    return attempted(look, () => {
      agenda.covered(items, true);
      if (forSpread) agenda.formerLabels.clear();
    });
  }

  private lostSpread(seen: Seen): LostSpread[] {
    const { isHostLabel } = this;
    const { labels: live } = seen;
    if (!live) return [];
    const effort = new Effort(MOST_COMPARISONS);
    const after = layoutOf(this.nodes.cache.values(), live, isHostLabel, effort);
    const former = new Map<string, Place>();
    for (const [name, labels] of this.agenda.formerLabels) {
      const node = this.nodes.cache.get(name);
      if (node) former.set(name, placeOf({ ...node, labels }, live.get(name), isHostLabel));
    }
    const move = { before: after.with(former), after, nodes: [...former.keys()] };
    return new SpreadRules(new Workloads(seen, effort), isHostLabel, effort).brokenBy(move);
  }
}
