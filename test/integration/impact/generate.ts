// A small infra cluster and its tenant, from a seed. Its names and labels keep it apart from others on the same server.
import { ZONE } from '../../../hack/lab/hosts.ts';
import { defineVM, defineVMI, migratability } from '../../../hack/lab/kubevirt/definition.ts';
import { Dice } from '../../../hack/soak/dice.ts';

export const WORLD = 'lab.invalid/world';
export const HOSTNAME = 'kubernetes.io/hostname';
const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';

const term = (topologyKey: string, matchLabels: object) => ({
  [REQUIRED]: [{ topologyKey, labelSelector: { matchLabels } }],
});
const spread = (topologyKey: string, matchLabels: object) => ({
  topologyKey,
  maxSkew: 1,
  whenUnsatisfiable: 'DoNotSchedule',
  labelSelector: { matchLabels },
});

export type Generated = ReturnType<typeof generate>;

export function generate(seed: number) {
  const dice = new Dice(`drain ${seed}`);
  const id = `s${seed}`;
  const some = <T>(least: number, most: number, make: (i: number) => T) =>
    Array.from({ length: least + dice.below(most - least + 1) }, (_, i) => make(i));
  const zones = dice.choose([['a'], ['a', 'b'], ['a', 'b'], ['a', 'b', 'c']]);
  const mixedCpus = dice.oneIn(6);

  const hosts = some(4, 5, (i) => ({
    name: `${id}-h${i}`,
    zone: zones[i % zones.length],
    room: dice.choose([2, 3, 8, 8]),
    labels: {
      [WORLD]: `${id}-infra`,
      [`cpu-vendor.node.kubevirt.io/${mixedCpus && dice.oneIn(2) ? 'AMD' : 'Intel'}`]: 'true',
      ...((i === 0 || dice.oneIn(2)) && { cpumanager: 'true' }),
    },
  }));

  const strategy = dice.pick(['LiveMigrate', 'External', 'External', 'External', undefined]);
  const amongVms = dice.choose([
    ...Array(9).fill({}),
    { affinity: { podAntiAffinity: term(HOSTNAME, { pool: 'one' }) } },
    { affinity: { podAffinity: term(dice.choose([HOSTNAME, ZONE]), { pool: 'one' }) } },
    { spec: { topologySpreadConstraints: [spread(ZONE, { pool: 'one' })] } },
  ]);
  const vms = some(3, 5, (i) => {
    const host = i === 0 || dice.oneIn(6) ? hosts[0] : hosts[1 + dice.below(hosts.length - 1)];
    const name = `${id}-w${i}`;
    const vm = defineVM(name, {
      evictionStrategy: (strategy ??
        dice.choose(['LiveMigrate', 'LiveMigrateIfPossible', 'External', 'None'])) as 'None',
      migratable: !dice.oneIn(strategy === 'LiveMigrate' ? 20 : 3),
      runStrategy: dice.oneIn(15) ? 'Once' : 'Always',
      nodeSelector: { [WORLD]: `${id}-infra`, ...(dice.oneIn(3) && { [ZONE]: host.zone }) },
      labels: { pool: 'one', 'capk.cluster.x-k8s.io/kubevirt-machine-name': name },
      ...(host.labels.cpumanager && dice.oneIn(8) && { spec: { domain: { cpu: { dedicatedCpuPlacement: true } } } }),
      ...amongVms,
    });
    const vmi = defineVMI(vm, { evictionStrategy: 'None', writesEvictionStrategy: true });
    Object.assign(vmi.metadata, { namespace: `${id}-infra`, uid: name });
    vmi.status = { phase: 'Running', nodeName: host.name, conditions: [migratability(vmi)] };
    return { name, vm, vmi, tainted: i > 1 && dice.oneIn(8), zone: host.zone };
  });

  const workloads = some(1, 3, (i) => {
    const name = `app${i}`;
    const own = { app: name };
    const kind = dice.choose(['ReplicaSet', 'ReplicaSet', 'StatefulSet']);
    const replicas = dice.choose([1, 2, 2, 3, 4, 6]);
    const zone = dice.oneIn(8) ? dice.choose(vms).zone : undefined;
    const {
      apart,
      spreadBy = [],
      ...more
    } = dice.choose<{ apart?: string; spreadBy?: string[]; affinity?: object }>([
      ...Array(3).fill({}),
      { apart: HOSTNAME },
      { apart: ZONE },
      { spreadBy: [ZONE] },
      { spreadBy: [ZONE] },
      { spreadBy: [HOSTNAME] },
      { spreadBy: [ZONE], apart: HOSTNAME },
      { spreadBy: [ZONE, HOSTNAME] },
      { affinity: { podAffinity: term(dice.choose([HOSTNAME, ZONE]), { app: 'app0' }) } },
      i > 0 ? { affinity: { podAntiAffinity: term(HOSTNAME, { app: 'app0' }) } } : {},
    ]);
    const container = {
      name: 'app',
      image: 'app.invalid/app',
      resources: { requests: { cpu: dice.choose(['100m', '100m', '100m', '1', '1500m']) } },
      ports: dice.oneIn(15) ? [{ containerPort: 80, hostPort: 80 }] : [],
    };
    const spec = {
      containers: [container],
      terminationGracePeriodSeconds: 0,
      nodeSelector: { [WORLD]: id, ...(zone && { [ZONE]: zone }) },
      topologySpreadConstraints: spreadBy.map((key) => spread(key, own)),
      ...(apart && { affinity: { podAntiAffinity: term(apart, own) } }),
      ...more,
    };
    const disks = kind === 'StatefulSet' ? dice.pick([undefined, undefined, ZONE, HOSTNAME]) : undefined;
    const volumes = some(disks ? replicas : 0, disks ? replicas : 0, (ordinal) => {
      const vm = dice.choose(vms);
      return { pod: `${name}-${ordinal}`, key: disks, value: disks === ZONE ? (zone ?? vm.zone) : vm.name };
    });
    const budget = () => ({
      selector: { matchLabels: own },
      unhealthyPodEvictionPolicy: dice.oneIn(4) ? 'AlwaysAllow' : undefined,
      ...dice.choose<object>([
        { maxUnavailable: 1 },
        { maxUnavailable: 1 },
        { maxUnavailable: '50%' },
        { minAvailable: 1 },
      ]),
    });
    const budgets = Array.from({ length: dice.oneIn(30) ? 2 : dice.below(2) }, budget);
    const crashes = dice.choose([...Array(8).fill('none'), 'one', 'all']);
    return { name, kind, replicas, spec, zone, apart, spreadBy, volumes, budgets, crashes };
  });

  const drained = hosts.slice(0, dice.oneIn(5) ? 2 : 1).map(({ name }) => name);
  return { id, dice, hosts, vms, workloads, drained, capkMigrates: dice.oneIn(3) };
}
