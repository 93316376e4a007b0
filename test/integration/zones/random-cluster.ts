import { Dice } from '../../../hack/soak/dice.ts';

// Random Nodes, Pods and volumes over a few labels, so that rules often nearly fit.

const ZONE = 'topology.kubernetes.io/zone';
const REGION = 'topology.kubernetes.io/region';
const BETA_ZONE = 'failure-domain.beta.kubernetes.io/zone';
const BETA_REGION = 'failure-domain.beta.kubernetes.io/region';
const RACK = 'example.com/rack';

const NODE_LABELS = {
  [ZONE]: ['a', 'b', 'c'],
  [BETA_ZONE]: ['a', 'b', 'c'],
  [REGION]: ['east', 'west'],
  [RACK]: ['1', '02', '10', 'top', '', '9223372036854775808'],
  constructor: ['x'],
};
const POD_LABELS = { app: ['db', 'web', 'queue'], tier: ['front', 'back'], revision: ['1', '2'] };
const NAMESPACE_LABELS = { team: ['red', 'blue'] };
const TOPOLOGY_KEYS = [ZONE, REGION, RACK, 'kubernetes.io/hostname'];
const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';

export function randomCluster(
  seed: string,
  prefix: string,
  size: { nodes: number; residents: number; probes: number },
) {
  const dice = new Dice(seed);
  const pick = <T>(items: readonly T[]) => dice.pick(items)!;
  const many = <T>(count: number, make: (index: number) => T) => Array.from({ length: count }, (_, i) => make(i));
  const some = <T>(most: number, make: () => T) => many(1 + dice.below(most), make);
  const maybe = <T>(odds: number, make: () => T) => (dice.oneIn(odds) ? make() : undefined);
  const distinct = <T>(most: number, items: readonly T[]) => [...new Set(some(most, () => pick(items)))];
  const labels = (from: Record<string, string[]>, skip: number) =>
    Object.fromEntries(
      Object.entries(from).flatMap(([key, values]) => (dice.oneIn(skip) ? [] : [[key, pick(values)]])),
    );
  const oneLabel = (from: Record<string, string[]>) => {
    const [key, values] = pick(Object.entries(from));
    return { [key]: pick(values) };
  };
  const expression = (from: Record<string, string[]>) => {
    const [key, values] = pick(Object.entries(from));
    const operator = pick(['In', 'In', 'NotIn', 'Exists', 'DoesNotExist']);
    return { key, operator, values: operator.endsWith('In') ? distinct(2, values) : undefined };
  };
  const selector = (from: Record<string, string[]>) =>
    dice.oneIn(12)
      ? pick([undefined, {}])
      : { matchLabels: maybe(2, () => oneLabel(from)), matchExpressions: some(1, () => expression(from)) };

  const nodeNames = many(size.nodes, (index) => `${prefix}-node-${index}`);
  const namespaceNames = many(3, (index) => `${prefix}-${index}`);
  const comparison = () => ({ key: RACK, operator: pick(['Gt', 'Lt']), values: [pick(['1', '2', '9', 'top'])] });
  const nodeTerm = () =>
    dice.oneIn(15)
      ? {}
      : {
          matchExpressions: dice.oneIn(8)
            ? undefined
            : some(2, () => (dice.oneIn(4) ? comparison() : expression(NODE_LABELS))),
          matchFields: maybe(4, () => [
            { key: 'metadata.name', operator: pick(['In', 'NotIn']), values: [pick(nodeNames)] },
          ]),
        };
  // kube-scheduler 1.34 misreads NotIn and DoesNotExist in the namespaceSelector of the Pod that it is placing
  // (kubernetes/kubernetes#141526). It reads them rightly on the Pods that are already there.
  const byPresence = () =>
    pick([
      {},
      { matchLabels: oneLabel(NAMESPACE_LABELS) },
      { matchExpressions: [{ key: 'team', operator: 'Exists' }] },
    ]);
  const antiAffinity = (namespaceSelector: () => object | undefined) => ({
    topologyKey: pick(TOPOLOGY_KEYS),
    labelSelector: selector(POD_LABELS),
    namespaces: maybe(3, () => distinct(2, namespaceNames)),
    namespaceSelector: maybe(3, namespaceSelector),
  });
  const spread = (topologyKey: string) => {
    const whenUnsatisfiable = dice.oneIn(8) ? 'ScheduleAnyway' : 'DoNotSchedule';
    const labelSelector = selector({ app: POD_LABELS.app, tier: POD_LABELS.tier });
    return {
      topologyKey,
      whenUnsatisfiable,
      labelSelector,
      maxSkew: 1 + dice.below(2),
      minDomains: whenUnsatisfiable === 'DoNotSchedule' ? maybe(3, () => 1 + dice.below(4)) : undefined,
      matchLabelKeys: labelSelector && maybe(3, () => ['revision']),
      nodeAffinityPolicy: pick([undefined, 'Honor', 'Ignore']),
      nodeTaintsPolicy: pick([undefined, 'Honor', 'Ignore']),
    };
  };
  const taint = () => ({
    key: pick(['dedicated', 'slow']),
    value: pick(['', 'yes']),
    effect: pick(['NoSchedule', 'NoExecute', 'PreferNoSchedule']),
  });
  const toleration = () =>
    pick([{ operator: 'Exists' }, { key: taint().key, operator: 'Exists' }, taint(), { ...taint(), effect: '' }]);

  const volumes = many(36, (index) => {
    const name = `${prefix}-volume-${index}`;
    const zones = () => pick(['a', 'b', 'a__c', 'a____b']);
    return {
      metadata: {
        name,
        labels: maybe(2, () => ({
          [pick([ZONE, BETA_ZONE])]: zones(),
          ...maybe(3, () => ({ [pick([REGION, BETA_REGION])]: pick(['east', 'east__west']) })),
        })),
      },
      spec: {
        capacity: { storage: '1Gi' },
        accessModes: ['ReadWriteMany'],
        csi: { driver: 'disks.example.com', volumeHandle: name },
        claimRef: { namespace: namespaceNames[index % 3], name },
        nodeAffinity: dice.oneIn(3) ? undefined : { required: { nodeSelectorTerms: some(2, nodeTerm) } },
      },
    };
  });
  const pod = (name: string, spec: (namespace: string) => object) => {
    const namespace = pick(namespaceNames);
    return {
      metadata: { name, namespace, labels: labels(POD_LABELS, 6) },
      spec: { containers: [{ name: 'app', image: 'app.invalid/app' }], ...spec(namespace) },
    };
  };
  const claim = (namespace: string) =>
    pick(volumes.filter(({ spec }) => spec.claimRef.namespace === namespace)).metadata.name;

  return {
    volumes,
    namespaces: namespaceNames.map((name) => ({ metadata: { name, labels: labels(NAMESPACE_LABELS, 4) } })),
    nodes: nodeNames.map((name, index) => ({
      name,
      labels: index === 0 ? {} : labels(NODE_LABELS, 6),
      taints: maybe(4, () => [taint()]),
    })),
    residents: many(size.residents, (index) =>
      pod(`resident-${index}`, () => ({
        nodeName: pick(nodeNames),
        affinity: maybe(16, () => ({
          podAntiAffinity: { [REQUIRED]: [antiAffinity(() => selector(NAMESPACE_LABELS))] },
        })),
      })),
    ),
    probes: many(size.probes, (index) =>
      pod(`probe-${index}`, (namespace) => ({
        nodeSelector: maybe(6, () => oneLabel(NODE_LABELS)),
        affinity: {
          nodeAffinity: maybe(3, () => ({ [REQUIRED]: { nodeSelectorTerms: some(3, nodeTerm) } })),
          podAntiAffinity: maybe(4, () => ({ [REQUIRED]: some(2, () => antiAffinity(byPresence)) })),
        },
        tolerations: maybe(2, () => some(2, toleration)),
        topologySpreadConstraints: maybe(2, () => distinct(2, TOPOLOGY_KEYS).map(spread)),
        volumes: maybe(4, () => [{ name: 'data', persistentVolumeClaim: { claimName: claim(namespace) } }]),
      })),
    ),
  };
}
