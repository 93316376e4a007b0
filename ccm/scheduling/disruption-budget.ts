import { fields, text, whole } from '../../providers/untrusted.ts';
import { readLabelSelector, type Term } from './selector.ts';

/** What we keep of a PodDisruptionBudget. */
export interface DisruptionBudget {
  namespace: string;
  name: string;
  selector: Term;
  /** Evictions of Ready Pods that it allows now. */
  allowed: number;
  /** Whether a Pod that is not Ready may be evicted now. */
  freesUnready: boolean;
}

/** Nothing for one that selects no Pod. */
export function readBudget(raw: unknown): DisruptionBudget | undefined {
  const object = fields(raw);
  const [metadata, spec, status] = [fields(object.metadata), fields(object.spec), fields(object.status)];
  const selector = readLabelSelector(spec.selector);
  if (!selector) return undefined;
  const healthy = whole(status.currentHealthy, 0) >= whole(status.desiredHealthy, 0);
  return {
    namespace: text(metadata.namespace),
    name: text(metadata.name),
    selector,
    allowed: whole(status.disruptionsAllowed, 0),
    freesUnready: healthy || spec.unhealthyPodEvictionPolicy === 'AlwaysAllow',
  };
}
