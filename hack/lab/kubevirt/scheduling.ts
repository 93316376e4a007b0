// The part of kube-scheduler that chooses a VMI's host. Hosts have no capacity here.
import type { V1Node, V1NodeSelectorRequirement, V1NodeSelectorTerm, V1Taint } from '../objects.ts';
import type { Constraints } from './types.ts';

function meets(value: string | undefined, { operator, values = [] }: V1NodeSelectorRequirement): boolean {
  switch (operator) {
    case 'In':
      return value !== undefined && values.includes(value);
    case 'NotIn':
      return value === undefined || !values.includes(value);
    case 'Exists':
      return value !== undefined;
    case 'DoesNotExist':
      return value === undefined;
    case 'Gt':
      return Number(value) > Number(values[0]);
    case 'Lt':
      return Number(value) < Number(values[0]);
    default:
      throw new Error(`A node affinity has the unknown operator ${operator}`);
  }
}

/** An empty term matches no host. */
function matches({ metadata }: V1Node, { matchExpressions = [], matchFields = [] }: V1NodeSelectorTerm): boolean {
  return (
    matchExpressions.length + matchFields.length > 0 &&
    matchExpressions.every((rule) => meets(metadata?.labels?.[rule.key], rule)) &&
    matchFields.every((rule) => meets(metadata?.name, rule))
  );
}

function tolerates({ tolerations = [] }: Constraints, taint: V1Taint): boolean {
  return tolerations.some(
    ({ key, operator, value = '', effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === 'Exists' || value === (taint.value ?? '')),
  );
}

function fits(host: V1Node, constraints: Constraints): boolean {
  const { nodeSelector = {}, affinity } = constraints;
  const required = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  const cordon = host.spec?.unschedulable ? [{ key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' }] : [];
  const taints = [...cordon, ...(host.spec?.taints ?? [])].filter(({ effect }) => effect !== 'PreferNoSchedule');
  return (
    taints.every((taint) => tolerates(constraints, taint)) &&
    Object.entries(nodeSelector).every(([key, value]) => host.metadata?.labels?.[key] === value) &&
    (required?.nodeSelectorTerms.some((term) => matches(host, term)) ?? true)
  );
}

function score(host: V1Node, { affinity }: Constraints): number {
  const preferred = affinity?.nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution ?? [];
  return preferred.reduce((sum, { weight, preference }) => sum + (matches(host, preference) ? weight : 0), 0);
}

/** The host that fits and has the most preferred weight. Of equals, the first. */
export function chooseHost(hosts: V1Node[], constraints: Constraints): string | undefined {
  const fitting = hosts.filter((host) => fits(host, constraints));
  return fitting.sort((a, b) => score(b, constraints) - score(a, constraints))[0]?.metadata?.name;
}
