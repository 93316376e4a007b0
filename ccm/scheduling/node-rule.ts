import { holds, matches, stepsOf, type Labelled, type Requirement, type Term } from './selector.ts';

/** Which Nodes something may be on. Every clause must hold, and a clause holds if any of its terms does. */
export interface NodeRule {
  clauses: readonly (readonly Term[])[];
  /** What one match costs. */
  steps: number;
}

/** Tells the labels that follow a VM from host to host from all others. */
export type IsHostLabel = (key: string) => boolean;

export function nodeRule(clauses: NodeRule['clauses']): NodeRule {
  return { clauses, steps: clauses.flat().reduce((sum, term) => sum + stepsOf(term), 1) };
}

export function allows({ clauses }: NodeRule, node: Labelled): boolean {
  for (const terms of clauses) if (!terms.some((term) => matches(term, node))) return false;
  return true;
}

export const mentions = ({ clauses }: NodeRule, isHostLabel: IsHostLabel): boolean =>
  clauses.some((terms) => terms.some((term) => term.some(({ key }) => isHostLabel(key))));

/**
 * The requirements that keep a rule from a Node, if all of them are on labels that move. Nothing if the rule fits, or
 * if it would not fit wherever the VM ran.
 */
export function unmetByMove(
  { clauses }: NodeRule,
  node: Labelled,
  isHostLabel: IsHostLabel,
): Requirement[] | undefined {
  const unmet: Requirement[] = [];
  for (const terms of clauses) {
    if (terms.some((term) => matches(term, node))) continue;
    const nearest = terms
      .map((term) => term.filter((requirement) => !holds(requirement, node)))
      .find((failed) => failed.every(({ key }) => isHostLabel(key)));
    if (!nearest) return undefined;
    unmet.push(...nearest);
  }
  return unmet.length > 0 ? unmet : undefined;
}
