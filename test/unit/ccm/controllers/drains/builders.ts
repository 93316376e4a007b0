import { webhooksFor } from '../../../../../ccm/admission/webhooks.ts';
import { aNode, aVmi, BETA_ZONE, CLUSTER, ZONE } from '../../../support/builders.ts';
import { zonedTenant } from '../zones/builders.ts';

export const MINUTE = 60_000;
const [VMS, VMIS, MIGRATIONS] = ['virtualmachines', 'virtualmachineinstances', 'virtualmachineinstancemigrations'];

/** A tenant with its webhooks, on a virtual clock. Nothing plays KubeVirt: a test takes its steps by hand. */
export function steeredTenant(hosts: string[], config = {}, { flags = [], ...options } = {}) {
  const admission = ['--cluster-name=blue', '--admission-bind-address=:1', '--admission-cert-dir=x'];
  const t = zonedTenant(hosts, config, { flags: [...admission, ...flags], ...options });
  const { infra, tenant, clock, served } = t;
  const recorded: { reason: string; message: string }[] = [];
  const recorder = { normal: (_, notice) => recorded.push(notice), warning: (_, notice) => recorded.push(notice) };
  const cluster = () => ({
    settings: served.settings,
    vms: served.cloud.vms,
    time: () => clock.wall(),
    tenant: served.forWebhooks,
  });
  const webhooks = webhooksFor({
    ...t,
    served: (_, name) => (name === 'blue' ? cluster() : undefined),
    caches: served.infra.shared,
    isReady: () => true,
    recorder,
  });
  const launcher = (name: string, more = {}) => ({
    metadata: {
      name: `virt-launcher-${name}`,
      labels: { 'kubevirt.io': 'virt-launcher', [CLUSTER]: 'blue', ...more },
      ownerReferences: [{ kind: 'VirtualMachineInstance', name, uid: infra.get(VMIS, name)?.metadata.uid }],
      creationTimestamp: new Date(clock.wall()).toISOString(),
    },
    spec: { containers: [] },
  });
  const boot = (name: string, host: string) => {
    const { metadata, spec } = infra.get(VMS, name);
    const conditions = [{ type: 'LiveMigratable', status: spec.migratable ? 'True' : 'False' }];
    const vmi = aVmi({ name, host, spec: spec.template.spec, conditions, labels: metadata.labels, interfaces: [] });
    infra.put(VMIS, vmi);
    infra.put('pods', { ...launcher(name), spec: { nodeName: host }, status: { phase: 'Running' } });
  };
  const ready = (name: string, status: string, bootID = `boot-${clock.now()}`) => {
    const others = tenant.get('nodes', name).status.conditions.filter(({ type }) => type !== 'Ready');
    tenant.edit('nodes', name, {
      status: { nodeInfo: { bootID }, conditions: [...others, { type: 'Ready', status }] },
    });
  };
  const migrations = () => served.cloud.vms.migrations.values().map(({ name }) => infra.get(MIGRATIONS, name));
  async function evict(name: string, dryRun = false) {
    const answer = webhooks.evictions({ namespace: 'ns', name: `virt-launcher-${name}`, dryRun });
    await clock.tick(10);
    return answer;
  }
  return {
    ...{ ...t, recorded, webhooks, launcher, migrations, evict, ready },
    vm(name: string, host: string, { role = 'worker', migratable = true, node = true, ...spec } = {}) {
      const labels = { [CLUSTER]: 'blue', 'cluster.x-k8s.io/role': role };
      infra.put(VMS, { metadata: { name, labels }, spec: { runStrategy: 'Always', migratable, template: { spec } } });
      boot(name, host);
      const zoned = { [ZONE]: host[0], [BETA_ZONE]: host[0] };
      if (node) tenant.put('nodes', aNode({ name, labels: zoned, providerID: `kubevirt://${name}` }));
    },
    async cordon(host: string, unschedulable = true) {
      infra.edit('nodes', host, { spec: { unschedulable } });
      await clock.tick(10);
    },
    /** Asks every five seconds, as kubectl does. Gives the seconds after which each was admitted. */
    async drain(names: string[], longest: number, admitted: (name: string) => unknown = () => undefined) {
      const [start, at] = [clock.now(), {}];
      while (clock.now() - start <= longest && Object.keys(at).length < names.length) {
        for (const name of names.filter((each) => !(each in at))) {
          if (await evict(name)) continue;
          at[name] = Math.floor((clock.now() - start) / 1000);
          await admitted(name);
        }
        await clock.tick(5000);
      }
      return at as Record<string, number>;
    },
    async stop(name: string) {
      infra.delete(VMIS, name);
      infra.delete('pods', `virt-launcher-${name}`);
      await clock.tick(10);
    },
    async comeBack(name: string, host: string, bootID?: string) {
      boot(name, host);
      ready(name, 'True', bootID);
      await clock.tick(1500);
    },
    record: (name: string, kind: 'hold' | 'placement') =>
      JSON.parse(infra.get(VMS, name).metadata.annotations?.[`ccm.kubevirt.io/${kind}`] ?? 'null'),
    isCordoned: (name: string) => tenant.get('nodes', name).spec.unschedulable === true,
    /** Has KubeVirt make the target Pod of a migration, through the webhook. With no host it finds no room. */
    async target(migration, nodeName?: string) {
      const pod = webhooks.pods(
        launcher(migration.spec.vmiName, { 'kubevirt.io/migrationJobUID': migration.metadata.uid }),
        'ns',
      );
      const metadata = { ...pod.metadata, name: `virt-launcher-target-${migration.metadata.name}` };
      infra.put('pods', { ...pod, metadata, spec: { ...pod.spec, nodeName } });
      await clock.tick(10);
      return pod;
    },
    async end(migration, phase: string) {
      infra.edit(MIGRATIONS, migration.metadata.name, { status: { phase } });
      await clock.tick(10);
    },
    abort: () => t.end.abort(),
  };
}
