import type { Machine, Machines } from '../../../providers/kubevirt/machines.ts';
import { HOSTNAME, isLabelKey, isLabelValue } from '../../../providers/names.ts';
import { groupBy } from '../../scheduling/groups.ts';
import { holds, type Requirement } from '../../scheduling/selector.ts';
import { nameOfStranded, type StrandedWork } from '../../scheduling/stranded.ts';
import { HOST_NAME_LABEL, REGION, ZONE } from '../../scheduling/topology.ts';
import { listed, needsInWords } from '../../scheduling/wording.ts';
import { claimKey } from '../../scheduling/workloads.ts';
import { needed, type TenantContext } from '../../state/context.ts';
import { tenantNodes } from '../../state/nodes.ts';
import { tenantStranding } from '../../state/stranding.ts';
import { tenantWorkloads } from '../../state/workload-caches.ts';
import { STARTING, trustedFor } from '../health/contact.ts';
import type { HealthSource, Problem } from '../health/health.ts';
import { machineOf } from '../health/workers.ts';

/** A tenant chooses how many different needs its Pods have. */
const MOST_GROUPS = 20;
/** The host's label behind a Node's, where the two differ. */
const ON_HOST = new Map<string, string>([
  [ZONE[1], ZONE[0]],
  [REGION[1], REGION[0]],
  [HOST_NAME_LABEL, HOSTNAME],
]);

const nodeOf = (found: StrandedWork): string | undefined => ('pod' in found ? found.node : found.users[0]?.node)?.name;
const onHost = (each: Requirement): Requirement => ({ ...each, key: ON_HOST.get(each.key) ?? each.key });

/** The flags that aim a migration, if the needs can be put as a selector. */
function aim(needs: readonly Requirement[], machines: Machines): string | undefined {
  const host = machines.hosts()?.find((each) => needs.every((need) => holds(need, each)));
  const pairs = needs.map(({ key, operator, values }) => {
    const value = host?.labels[key] ?? (operator === 'In' ? values[0] : undefined);
    return value !== undefined && isLabelKey(key) && isLabelValue(value) ? `${key}=${value}` : undefined;
  });
  return pairs.every(Boolean) ? `--addedNodeSelector ${[...new Set(pairs)].join()}` : undefined;
}

/** Work that no longer fits where it is, with the VM whose move mends that. */
export function strandingHealth({ use, cloud, clock }: TenantContext): HealthSource {
  const [nodes, state, stranding] = [use(tenantNodes), use(tenantWorkloads), use(tenantStranding)];
  const machines = needed(cloud.machines, 'instances');

  /** For work that is on no Node: the VM that last left a host that fits, or else a worker that nothing else holds. */
  function stray(needs: readonly Requirement[]): Machine | undefined {
    const all = nodes.all().map((node) => ({ node, machine: machineOf(node, nodes, machines) }));
    const left = all.find(({ machine }) => {
      const name = machine?.instance?.cameFrom;
      const host = name && machines.host(name);
      return host && needs.every((need) => holds(need, { ...host, name }));
    });
    const { pods, volumes } = state.contents;
    const isFree = (node: string): boolean =>
      pods.by('node', node).every(({ namespace, workload, claims, rules }) => {
        const pinned = claims.some((name) => volumes.by('claim', claimKey({ namespace, name })).length > 0);
        return workload.kind === 'DaemonSet' || (!pinned && rules.node.clauses.length === 0);
      });
    return (left ?? all.find(({ node, machine }) => machine?.worker && isFree(node.name)))?.machine;
  }

  function problemOf(subject: string, alike: StrandedWork[]): Problem[] {
    const [first] = alike;
    if (!first) return [];
    const [where, needs, words] = [nodeOf(first), first.unmet.map(onHost), needsInWords(first.unmet)];
    const node = where === undefined ? undefined : nodes.cache.get(where);
    const machine = node ? machineOf(node, nodes, machines) : stray(needs);
    const flags = aim(needs, machines);
    const command = flags && machine ? `: virtctl -n ${machines.namespace} migrate ${machine.name} ${flags}` : '.';
    const move = machine ? `move the VM ${machine.name} to such a host${command}` : 'add a worker on such a host.';
    const fix = alike.every(({ hasHome }) => hasHome)
      ? `Delete the Pods, since another Node fits; or ${move}`
      : `No Node fits, so ${move}`;
    const message = `${listed(alike.map(nameOfStranded).sort())}: stranded${where ? ` on ${where}` : ''}, for lack of ${words}`;
    return [{ health: 'Degraded', reason: 'WorkloadsStranded', subject, message, fix }];
  }

  function problems(): Problem[] {
    if (trustedFor(nodes.cache, clock) === 0) return [];
    if (state.loading || (!stranding.surveyed && stranding.pending)) return [STARTING];
    const { pods, volumes, unknown } = stranding.survey();
    const groups = groupBy([...volumes, ...pods], (found) => `${nodeOf(found) ?? ''} ${needsInWords(found.unmet)}`);
    const stranded = [...groups.keys()]
      .sort()
      .slice(0, MOST_GROUPS)
      .flatMap((key) => problemOf(key, groups.get(key) ?? []));
    if (unknown.length === 0) return stranded;
    const read = state.caches ? [state.caches.pods, state.caches.volumes] : [];
    const hiccups = read.map((cache) => (cache.polled ? 0 : trustedFor(cache, clock))).filter(Number.isFinite);
    const doubt: Problem = {
      health: 'Unknown',
      reason: 'StrandingUnknown',
      subject: 'workloads',
      message: `cannot tell whether work is stranded: ${unknown[0] ?? ''}`,
      fix: "Apply the tenant's roles again, raise memoryBudget, or simplify the rules that the message names.",
      dueIn: hiccups.length > 0 ? Math.min(...hiccups) : 0,
    };
    return [...stranded, doubt];
  }

  return { changes: stranding.changes, problems };
}
