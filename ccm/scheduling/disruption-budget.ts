import { identify, type RawObject, type Stored } from '../../informers/cache/store.ts';
import { fields, text, whole } from '../../providers/untrusted.ts';
import { readLabelSelector, type Term } from './selector.ts';

/** What we keep of a PodDisruptionBudget. */
export interface DisruptionBudget extends Stored {
  namespace: string;
  /** Absent if it selects nothing. */
  selector?: Term;
  /** Evictions of Ready Pods that it allows now. */
  allowed: number;
  /** Whether a Pod that is not Ready may be evicted now. */
  freesUnready: boolean;
}

export function readBudget(raw: RawObject): DisruptionBudget {
  const object = fields(raw);
  const [metadata, spec, status] = [fields(object.metadata), fields(object.spec), fields(object.status)];
  const selector = readLabelSelector(spec.selector);
  const healthy = whole(status.currentHealthy, 0) >= whole(status.desiredHealthy, 0);
  return {
    namespace: text(metadata.namespace),
    ...identify(raw),
    selector,
    allowed: whole(status.disruptionsAllowed, 0),
    freesUnready: healthy || spec.unhealthyPodEvictionPolicy === 'AlwaysAllow',
  };
}
