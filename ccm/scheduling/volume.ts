import { identify, type RawObject, type Stored } from '../../informers/cache/store.ts';
import { valueOf } from '../../providers/names.ts';
import { fields, isFields, labelsIn, text } from '../../providers/untrusted.ts';
import { nodeRule, type NodeRule } from './node-rule.ts';
import { NAME_FIELD, readNodeTerms, type Requirement, type Term } from './selector.ts';
import { LONGEST_SHAPE, type Shapes } from './shapes.ts';
import { REGION, TOPOLOGY_LABELS, ZONE } from './topology.ts';

// What we keep of a PersistentVolume. It names its claim, so claims are never read.

export interface Volume extends Stored {
  claim: { namespace: string; name: string; uid: string };
  rule: NodeRule;
  /** Its rule was too long to judge, and reads as none. */
  oversized?: true;
}

const ANYWHERE = { claim: { namespace: '', name: '', uid: '' }, rule: nodeRule([]) };

/** Whether it is bound, and may not fit every Node. */
export const isPinned = ({ claim }: Volume): boolean => claim.name !== '';
const lacks = (key: string): Requirement => ({ key, operator: 'DoesNotExist', values: [] });

/**
 * The zone and region labels of older volumes. Each lists values with `__` between. A Node with no such label at all
 * fits, and one without a beta label is judged by its twin.
 */
function labelClauses(raw: unknown): Term[][] {
  const labels = labelsIn(raw);
  return [ZONE, REGION].flatMap(([primary, beta]) =>
    [primary, beta].flatMap((key) => {
      const values = valueOf(labels, key)?.split('__');
      if (!values || values.includes('')) return [];
      const within = (label: string): Requirement => ({ key: label, operator: 'In', values });
      const byTwin = key === beta ? [[lacks(beta), within(primary)]] : [];
      return [[[within(key)], ...byTwin, TOPOLOGY_LABELS.map(lacks)]];
    }),
  );
}

export function readVolume(raw: RawObject, shapes: Shapes): Volume {
  const object = fields(raw);
  const [metadata, spec] = [fields(object.metadata), fields(object.spec)];
  const reference = fields(spec.claimRef);
  const claim = { namespace: text(reference.namespace), name: text(reference.name), uid: text(reference.uid) };
  const stored = identify(raw);
  const { required } = fields(spec.nodeAffinity);
  const byLabels = labelClauses(metadata.labels);
  const isBound = claim.namespace && claim.name && fields(object.status).phase === 'Bound';
  if (!isBound || (!isFields(required) && byLabels.length === 0)) return { ...stored, ...ANYWHERE };
  if (JSON.stringify([required, byLabels]).length > LONGEST_SHAPE) {
    return { ...stored, claim, rule: ANYWHERE.rule, oversized: true };
  }
  // Kubernetes matches a volume against a Node's labels alone, so `matchFields` always holds.
  const byAffinity = isFields(required)
    ? [readNodeTerms(required.nodeSelectorTerms).map((term) => term.filter(({ key }) => key !== NAME_FIELD))]
    : [];
  return { ...stored, claim, rule: shapes.share(nodeRule([...byAffinity, ...byLabels])) };
}
