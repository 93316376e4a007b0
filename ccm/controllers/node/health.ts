import type { TenantContext } from '../../state/context.ts';
import { tenantNodes } from '../../state/nodes.ts';
import { isUninitialized, type TenantNode } from '../../state/tenant-node.ts';
import { trustedFor } from '../health/contact.ts';
import type { HealthSource, Problem } from '../health/health.ts';
import { planNode } from './plan.ts';
import { adviceFor, QUEUED } from './reasons.ts';

/** As for the alert KubeVirtCCMNodeUninitialized. */
const TOO_LONG = 120_000;
const NOBODY_WRITES = 'Nothing blocks it. Check that the controller runs, and that `status` shows no refused write.';

/** Nodes that have waited too long, and those whose host cannot be seen. */
export function nodeHealth({ use, api, settings, clock }: TenantContext): HealthSource {
  const nodes = use(tenantNodes);
  function problemOf(node: TenantNode): Problem | [] {
    const lookup = nodes.instances.lookup(node);
    if (!isUninitialized(node)) {
      if (lookup.state !== 'found' || lookup.host.state !== 'unreadable') return [];
      const message = `${node.name}: its host ${lookup.instance.host ?? ''} cannot be read`;
      const fix = adviceFor('HostUnreadable', node, lookup, settings);
      return { health: 'Unknown', reason: 'HostUnreadable', subject: node.name, message, fix };
    }
    const dueIn = node.createdAt + TOO_LONG - api.serverTime();
    const plan = dueIn > 0 ? undefined : planNode(node, lookup, nodes.policy);
    const why = plan?.kind === 'wait' ? plan.reason : undefined;
    const message = `${node.name}: its Node still has the uninitialized taint (${why ?? QUEUED})`;
    const fix = why ? adviceFor(why, node, lookup, settings) : NOBODY_WRITES;
    return { health: 'Degraded', reason: 'NodeUninitialized', subject: node.name, message, fix, dueIn };
  }
  return {
    changes: nodes.wakeUps,
    problems: () => (trustedFor(nodes.cache, clock) > 0 ? nodes.all().flatMap(problemOf) : []),
  };
}
