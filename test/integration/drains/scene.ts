import { expect } from 'chai';
import { Admission } from '../../../hack/lab/admission.ts';
import { pod } from '../../../hack/lab/pods.ts';
import { addZonalVolume } from '../../../hack/lab/volumes.ts';
import { eventually, until } from '../../../hack/lab/wait.ts';
import type { StartOptions, World } from '../../support/world.ts';

export const HOLD = 'ccm.kubevirt.io/hold';
export const PLACEMENT = 'ccm.kubevirt.io/placement';
export const WITH_WEBHOOKS = { values: { admission: { enabled: true } } };

/** A controller with its webhooks in force, over the KubeVirt that drives itself. A host's name begins with its zone. */
export async function protectedTenant(
  world: World,
  hosts: Record<string, number | undefined>,
  { virt: options, ...start }: StartOptions & { virt?: Parameters<World['kubevirt']>[0] } = {},
) {
  const admission = new Admission(world.lab);
  const args = [...admission.args, ...(start.args ?? [])];
  const [virt, ccm] = await Promise.all([
    world.kubevirt(options),
    world.start({ ...WITH_WEBHOOKS, ...start, args, wait: 'leading' }),
    ...Object.entries(hosts).map(([name, room]) => world.hosts.add(name, { zone: name[0], room })),
  ]);
  await admission.add(ccm);
  world.defer(() => admission.stop());
  await admission.start();
  const recordOf = async (vm: string, key: string) =>
    JSON.parse((await virt.vms.get(vm)).metadata.annotations?.[key] ?? 'null');
  return {
    ...{ virt, ccm, admission, recordOf },
    async workers(placed: Record<string, string>, definition = {}) {
      const each = Object.entries(placed).map(async ([name, host]) => {
        await virt.worker(name, { host, ...definition });
        await world.initialized(name);
      });
      await Promise.all(each);
    },
    isOn: (vm: string, host: RegExp) =>
      until(() => host.test(virt.hostOf(vm) ?? ''), { what: `${vm} to be on ${host}`, timeout: 90_000 }),
    /** A volume of that zone, and a Pod on the Node that uses it. Resolves once the controller holds the VM for it. */
    async tie(node: string, zone: string) {
      await addZonalVolume(world.tenant, `data-${node}`, zone);
      const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: `data-${node}` } }];
      await world.tenant.pods('default').create(pod(`db-${node}`, { nodeName: node, volumes }));
      await until(async () => (await virt.evict(node, { dryRun: true }))?.includes(`data-${node}`), { interval: 50 });
    },
    /** Waits until nothing of a drain is left: no record, migration, cordon, taint or condition. */
    nothingIsLeft: () =>
      eventually(async () => {
        const held = (await virt.vms.list()).filter(({ metadata }) => metadata.annotations?.[HOLD]);
        const migrations = await virt.migrations.list({ labelSelector: 'ccm.kubevirt.io/migration' });
        const marked = (await world.tenant.nodes.list()).filter(
          ({ spec, status }) =>
            spec.unschedulable ||
            spec.taints?.some(({ key }) => key.startsWith('ccm.')) ||
            status.conditions.some(({ type }) => type === 'HostMaintenance'),
        );
        expect([...held, ...migrations, ...marked].map(({ metadata }) => metadata.name)).to.eql([]);
      }),
  };
}

/** A Deployment with one replica on each Node, and a budget. Call `world.workloads()` first. */
export async function addBudgeted(world: World, replicas: number, budget: object, app = 'web') {
  const labels = { app };
  const selector = { matchLabels: labels };
  const spread = {
    topologyKey: 'kubernetes.io/hostname',
    maxSkew: 1,
    whenUnsatisfiable: 'ScheduleAnyway',
    labelSelector: selector,
  };
  const { spec } = pod(app, { topologySpreadConstraints: [spread] });
  await world.tenant
    .deployments('default')
    .create({ metadata: { name: app }, spec: { replicas, selector, template: { metadata: { labels }, spec } } });
  await world.tenant.budgets('default').create({ metadata: { name: app }, spec: { selector, ...budget } });
  await until(async () => (await world.tenant.budgets('default').get(app)).status?.currentHealthy === replicas, {
    timeout: 90_000,
  });
}
