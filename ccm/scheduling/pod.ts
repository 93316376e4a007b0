import { identify, type RawObject, type Stored } from '../../informers/cache/store.ts';
import { REQUIRED, valueOf } from '../../providers/names.ts';
import type { Labels } from '../../providers/terms.ts';
import { fields, isFields, labelsIn, list, text, texts, whole, type Fields } from '../../providers/untrusted.ts';
import { nodeRule, type NodeRule } from './node-rule.ts';
import { requestsIn, totalOf, type Resources } from '../../providers/resources.ts';
import { allEqual, equals, readLabelSelector, readNodeTerms, type Term } from './selector.ts';
import { LONGEST_SHAPE, type Shapes } from './shapes.ts';

// What we keep of a Pod: where it is, whose it is, and the rules that placed it.

export interface Toleration {
  key: string;
  /** Absent for any value. */
  value?: string;
  effect: string;
}

/** A topology spread constraint with `DoNotSchedule`. */
export interface Spread {
  key: string;
  maxSkew: number;
  minDomains: number;
  namespace: string;
  /** Absent if it selects nothing. */
  selector?: Term;
  /** The Nodes that count: they have every key, fit the rule, and have no taint beyond the tolerations, if given. */
  among: { keys: readonly string[]; rule?: NodeRule; tolerations?: readonly Toleration[] };
}

/** A term of required Pod anti-affinity, or of affinity. */
export interface AntiAffinity {
  key: string;
  selector: Term;
  namespaces: readonly string[];
  namespaceSelector?: Term;
}

export interface Rules {
  node: NodeRule;
  tolerations: readonly Toleration[];
  spreads: readonly Spread[];
  antiAffinities: readonly AntiAffinity[];
  affinities: readonly AntiAffinity[];
  requests: Resources;
  /** A rule that it has and we do not model, in words. */
  unknown?: string;
  /** They, or the labels or claims, were too long to judge, and read as none. */
  oversized?: true;
}

export interface Workload {
  kind: string;
  namespace: string;
  name: string;
}

export const workloadKey = ({ kind, namespace, name }: Workload): string => `${kind} ${namespace}/${name}`;

export interface Pod extends Stored {
  namespace: string;
  labels: Labels;
  /** Empty until it is scheduled. */
  node: string;
  workload: Workload;
  terminating: boolean;
  /** When its grace period ends, once it is being deleted. */
  goneBy?: number;
  /** Only what names it and its ephemeral claims is kept then, and the scheduler does not count it. */
  finished?: true;
  /** Its phase is Pending, so no budget holds it. */
  pending?: true;
  ready: boolean;
  /** Names of PersistentVolumeClaims: those that outlast it, and those of its generic ephemeral volumes. */
  claims: readonly string[];
  ephemeral: readonly string[];
  rules: Rules;
}

const MIRROR = 'kubernetes.io/config.mirror';
/** Their requests add up in quadratic time. */
const MOST_INIT_CONTAINERS = 64;
const NO_CLAIMS: readonly string[] = [];
const NO_RULES: Rules = {
  node: nodeRule([]),
  tolerations: [],
  spreads: [],
  antiAffinities: [],
  affinities: [],
  requests: {},
};
const OVERSIZED: Rules = { ...NO_RULES, oversized: true };

export function readNodeRule({ nodeSelector, affinity }: Fields): NodeRule {
  const selector = allEqual(nodeSelector);
  const required = fields(fields(affinity).nodeAffinity)[REQUIRED];
  return nodeRule([
    ...(selector.length > 0 ? [[selector]] : []),
    ...(isFields(required) ? [readNodeTerms(required.nodeSelectorTerms)] : []),
  ]);
}

export function readToleration(raw: unknown): Toleration {
  const { key, operator, value, effect } = fields(raw);
  return { key: text(key), value: operator === 'Exists' ? undefined : text(value), effect: text(effect) };
}

function readSpreads(spec: Fields, namespace: string, labels: Labels, rules: Rules, shapes: Shapes): Spread[] {
  const required = list(spec.topologySpreadConstraints)
    .map(fields)
    .filter(({ whenUnsatisfiable }) => whenUnsatisfiable === 'DoNotSchedule');
  const keys = required.map(({ topologyKey }) => text(topologyKey));
  return required.map((raw) => {
    const own = texts(raw.matchLabelKeys).flatMap((key) => {
      const value = valueOf(labels, key);
      return value === undefined ? [] : equals(key, value);
    });
    return shapes.share({
      key: text(raw.topologyKey),
      maxSkew: whole(raw.maxSkew, 1),
      minDomains: whole(raw.minDomains, 1),
      namespace,
      selector: readLabelSelector(raw.labelSelector)?.concat(own),
      among: shapes.share({
        keys,
        rule: raw.nodeAffinityPolicy === 'Ignore' ? undefined : rules.node,
        tolerations: raw.nodeTaintsPolicy === 'Honor' ? rules.tolerations : undefined,
      }),
    });
  });
}

/** The API server has already merged `matchLabelKeys` and `mismatchLabelKeys` into the selector. */
function readPodTerms(affinity: unknown, namespace: string, shapes: Shapes): AntiAffinity[] {
  return list(fields(affinity)[REQUIRED]).flatMap((term) => {
    const raw = fields(term);
    const selector = readLabelSelector(raw.labelSelector);
    if (!selector) return [];
    const named = texts(raw.namespaces);
    return shapes.share({
      key: text(raw.topologyKey),
      selector,
      namespaces: named.length > 0 || isFields(raw.namespaceSelector) ? named : [namespace],
      namespaceSelector: readLabelSelector(raw.namespaceSelector),
    });
  });
}

function unknownRuleIn(spec: Fields): string | undefined {
  const ports = [...list(spec.containers), ...list(spec.initContainers)].flatMap((each) => list(fields(each).ports));
  const { podAffinity } = fields(spec.affinity);
  if (spec.schedulerName && spec.schedulerName !== 'default-scheduler') return 'another scheduler';
  if (list(spec.schedulingGates).length > 0) return 'scheduling gates';
  if (list(spec.resourceClaims).length > 0) return 'resource claims';
  if (ports.some((port) => fields(port).hostPort)) return 'host ports';
  const selectsNothing = (term: unknown): boolean => !readLabelSelector(fields(term).labelSelector);
  return list(fields(podAffinity)[REQUIRED]).some(selectsNothing) ? 'a Pod affinity with no selector' : undefined;
}

/** The rules in a Pod's spec, or in a VM's, which has the same fields. */
export function readRules(spec: Fields, namespace: string, labels: Labels, shapes: Shapes): Rules {
  const { nodeSelector, affinity, topologySpreadConstraints, tolerations } = spec;
  const [asked, unknown] = [requestsIn(spec), unknownRuleIn(spec)];
  const source = JSON.stringify([nodeSelector, affinity, topologySpreadConstraints, tolerations, asked, unknown]);
  if (source.length > LONGEST_SHAPE || asked.init.length > MOST_INIT_CONTAINERS) return OVERSIZED;
  const own = topologySpreadConstraints ? texts(list(topologySpreadConstraints).flatMap(labelKeysOf)) : [];
  return shapes.once(JSON.stringify([namespace, own.map((key) => valueOf(labels, key))]) + source, () => {
    const node = shapes.share(readNodeRule(spec));
    const rules = { ...NO_RULES, node, tolerations: shapes.share(list(tolerations).map(readToleration)) };
    const spreads = readSpreads(spec, namespace, labels, rules, shapes);
    const antiAffinities = readPodTerms(fields(affinity).podAntiAffinity, namespace, shapes);
    const affinities = readPodTerms(fields(affinity).podAffinity, namespace, shapes);
    return { ...rules, spreads, antiAffinities, affinities, requests: shapes.share(totalOf(asked)), unknown };
  });
}

const labelKeysOf = (constraint: unknown): unknown[] => list(fields(constraint).matchLabelKeys);

function workloadOf(metadata: Fields, labels: Labels): Workload {
  const namespace = text(metadata.namespace);
  if (MIRROR in fields(metadata.annotations)) return { kind: 'Node', namespace, name: text(metadata.name) };
  const owner = list(metadata.ownerReferences)
    .map(fields)
    .find(({ controller }) => controller === true);
  if (!owner) return { kind: 'Pod', namespace, name: text(metadata.name) };
  const [kind, name] = [text(owner.kind), text(owner.name)];
  // A Deployment names its ReplicaSets so, which saves reading them.
  const suffix = `-${labels['pod-template-hash'] ?? ''}`;
  return kind === 'ReplicaSet' && name.endsWith(suffix)
    ? { kind: 'Deployment', namespace, name: name.slice(0, -suffix.length) }
    : { kind, namespace, name };
}

function claimsIn({ volumes }: Fields, nameOf: (volume: Fields) => unknown): readonly string[] {
  const claims = texts(list(volumes).map(fields).map(nameOf));
  return claims.length > 0 ? [...new Set(claims)] : NO_CLAIMS;
}

export function readPod(raw: RawObject, shapes: Shapes): Pod {
  const object = fields(raw);
  const [metadata, spec, status] = [fields(object.metadata), fields(object.spec), fields(object.status)];
  const { name, uid, resourceVersion } = identify(raw);
  const finished = status.phase === 'Succeeded' || status.phase === 'Failed';
  const labels = labelsIn(metadata.labels);
  const claims = claimsIn(spec, (volume) => fields(volume.persistentVolumeClaim).claimName);
  const ephemeral = claimsIn(spec, (volume) => volume.ephemeral && `${name}-${text(volume.name)}`);
  const source = JSON.stringify(labels);
  const oversized = source.length + claims.join().length + ephemeral.join().length > LONGEST_SHAPE;
  const workload = shapes.share(workloadOf(metadata, labels));
  const bare = finished || oversized;
  return {
    namespace: workload.namespace,
    name,
    uid,
    resourceVersion,
    labels: bare ? {} : shapes.once(`labels ${source}`, () => labels),
    node: text(spec.nodeName),
    workload,
    terminating: Boolean(metadata.deletionTimestamp),
    ready: list(status.conditions).some((item) => fields(item).type === 'Ready' && fields(item).status === 'True'),
    claims: bare ? NO_CLAIMS : claims,
    ephemeral: oversized ? NO_CLAIMS : ephemeral,
    rules: finished ? NO_RULES : oversized ? OVERSIZED : readRules(spec, workload.namespace, labels, shapes),
    ...(finished && { finished }),
    ...(status.phase === 'Pending' && { pending: true }),
    ...(typeof metadata.deletionTimestamp === 'string' && { goneBy: Date.parse(metadata.deletionTimestamp) }),
  };
}

/** A DaemonSet's Pod and a static Pod belong to their Node: neither is evicted, nor started elsewhere. */
export const belongsToNode = ({ workload }: Pod): boolean => workload.kind === 'DaemonSet' || workload.kind === 'Node';

/** Whether something makes another when it has been evicted. */
export const hasSuccessor = ({ workload }: Pod): boolean => workload.kind !== 'Pod';
