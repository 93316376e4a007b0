import type {
  V1LabelSelector,
  V1NodeSelector,
  V1NodeSelectorRequirement,
  V1NodeSelectorTerm,
  V1Pod,
  V1PodSpec,
} from '@kubernetes/client-node';
import { PLACED, PLACED_MARK } from '../../../providers/kubevirt/launcher-pod.ts';
import { PREFERRED, REQUIRED } from '../../../providers/names.ts';
import { ZONE } from '../../scheduling/topology.ts';

// The changes to a launcher Pod. Each adds to the VM's own rules, and takes nothing away.

export interface PodPlacement {
  /** For the Pod's annotation. */
  kind: 'spread' | 'failure-domain' | 'preferred' | 'confined' | 'free';
  /** Terms of which one must hold. */
  required?: V1NodeSelectorRequirement[][];
  preferredZone?: string;
  spread?: { over: string[]; among: V1LabelSelector };
}

export const inZone = (zone: string): V1NodeSelectorRequirement => ({ key: ZONE[0], operator: 'In', values: [zone] });

/** Terms are alternatives, so a requirement goes into each one that is there. */
function withRequired(own: V1NodeSelector | undefined, terms: V1NodeSelectorRequirement[][]): V1NodeSelector {
  const existing = own?.nodeSelectorTerms.length ? own.nodeSelectorTerms : [{}];
  const nodeSelectorTerms = existing.flatMap((term: V1NodeSelectorTerm) =>
    terms.map((ours) => ({ ...term, matchExpressions: [...(term.matchExpressions ?? []), PLACED_MARK, ...ours] })),
  );
  return { nodeSelectorTerms };
}

export function placedPod(pod: V1Pod, { kind, required, preferredZone, spread }: PodPlacement): V1Pod {
  const { metadata = {} } = pod;
  const spec: V1PodSpec = { containers: [], ...pod.spec };
  const nodeAffinity = { ...spec.affinity?.nodeAffinity };
  if (required) nodeAffinity[REQUIRED] = withRequired(nodeAffinity[REQUIRED], required);
  if (preferredZone !== undefined) {
    const term = { weight: 100, preference: { matchExpressions: [inZone(preferredZone)] } };
    nodeAffinity[PREFERRED] = [...(nodeAffinity[PREFERRED] ?? []), term];
  }
  if (required ?? preferredZone) spec.affinity = { ...spec.affinity, nodeAffinity };
  const own = spec.topologySpreadConstraints ?? [];
  const keys = spread?.over.filter((key) => !own.some(({ topologyKey }) => topologyKey === key)) ?? [];
  if (keys.length > 0) {
    const common = { maxSkew: 1, whenUnsatisfiable: 'ScheduleAnyway', labelSelector: spread?.among };
    spec.topologySpreadConstraints = [...own, ...keys.map((topologyKey) => ({ topologyKey, ...common }))];
  }
  return { ...pod, metadata: { ...metadata, annotations: { ...metadata.annotations, [PLACED]: kind } }, spec };
}
