import { identify, type RawObject, type Stored } from '../../informers/cache/store.ts';
import { fields, text, whole } from '../../providers/untrusted.ts';
import type { Pod } from './pod.ts';
import { readLabelSelector, type Term } from './selector.ts';

/** What we keep of a PodDisruptionBudget. */
export interface DisruptionBudget extends Stored {
  namespace: string;
  /** Absent if it selects nothing. */
  selector?: Term;
  /** Evictions of Ready Pods that it allows now. */
  allowed: number;
  /** How many of its Pods are Ready, must be, and would be if all were well. */
  healthy: number;
  desired: number;
  expected: number;
  /** Whether these counts are for its present spec. Until then it allows nothing. */
  observed: boolean;
  alwaysFreesUnready: boolean;
}

export function readBudget(raw: RawObject): DisruptionBudget {
  const object = fields(raw);
  const [metadata, spec, status] = [fields(object.metadata), fields(object.spec), fields(object.status)];
  const observed = whole(status.observedGeneration, 0) >= whole(metadata.generation, 0);
  return {
    namespace: text(metadata.namespace),
    ...identify(raw),
    selector: readLabelSelector(spec.selector),
    allowed: observed ? whole(status.disruptionsAllowed, 0) : 0,
    healthy: whole(status.currentHealthy, 0),
    desired: whole(status.desiredHealthy, 0),
    expected: whole(status.expectedPods, 0),
    observed,
    alwaysFreesUnready: spec.unhealthyPodEvictionPolicy === 'AlwaysAllow',
  };
}

/** Whether the Eviction API lets a running Pod go, once `lost` more of its one budget's Pods have ceased to be Ready. */
export function allowsEviction(budget: DisruptionBudget, { ready }: Pod, lost: number): boolean {
  const { allowed, healthy, desired, alwaysFreesUnready } = budget;
  if (!ready && (alwaysFreesUnready || (desired > 0 && healthy - lost >= desired))) return true;
  return allowed > lost;
}
