import { fields, text } from '../../providers/untrusted.ts';
import { mentions, type IsHostLabel, type NodeRule } from './node-rule.ts';
import { claimsIn, readNodeRule } from './pod.ts';
import { holds, type Labelled } from './selector.ts';
import type { Volume } from './volume.ts';
import { claimKey } from './workloads.ts';

/** False if the rule cannot be unmet because of a label that moves, whatever other labels the Node has. */
function mayBeUnmet({ clauses }: NodeRule, node: Labelled, isHostLabel: IsHostLabel): boolean {
  return clauses.some(
    (terms) =>
      terms.some((term) => term.some((each) => isHostLabel(each.key) && !holds(each, node))) &&
      !terms.some((term) => term.every((each) => isHostLabel(each.key) && holds(each, node))),
  );
}

/**
 * A quick test of a Pod as the server sent it, so that a look at them all holds only the few that may be stranded or use
 * a stranded volume. Of each Node it needs only the labels that move.
 */
export function suspectTest(
  volumes: readonly Volume[],
  nodeOf: (name: string) => Labelled | undefined,
  isHostLabel: IsHostLabel,
): (raw: unknown) => boolean {
  const rules = new Map(volumes.map(({ claim, rule }) => [claimKey(claim), rule]));
  return (raw) => {
    const { metadata, spec: rawSpec } = fields(raw);
    const [spec, namespace] = [fields(rawSpec), text(fields(metadata).namespace)];
    const node = nodeOf(text(spec.nodeName));
    const ofVolumes = claimsIn(spec).flatMap((name) => rules.get(claimKey({ namespace, name })) ?? []);
    if (!node) return ofVolumes.length > 0 || mentions(readNodeRule(spec), isHostLabel);
    return [readNodeRule(spec), ...ofVolumes].some((rule) => mayBeUnmet(rule, node, isHostLabel));
  };
}
