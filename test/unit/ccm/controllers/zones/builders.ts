import { aNode, aVmi, BETA_ZONE, ZONE } from '../../../support/builders.ts';
import { virtualTenant } from '../../../support/tenant.ts';

export const RACK = 'example.com/rack';
const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';

const within = (values: string[], key = ZONE) => ({ matchExpressions: [{ key, operator: 'In', values }] });
export const requires = (...zones: string[]) => ({
  affinity: { nodeAffinity: { [REQUIRED]: { nodeSelectorTerms: [within(zones)] } } },
});
export const prefers = (zone: string) => ({
  affinity: {
    nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, preference: within([zone]) }] },
  },
});
export const shuns = (app: string, topologyKey = ZONE, more = {}) => ({
  affinity: { podAntiAffinity: { [REQUIRED]: [{ topologyKey, labelSelector: { matchLabels: { app } }, ...more }] } },
});
export const spreads = (app: string) => ({
  topologySpreadConstraints: [
    { topologyKey: ZONE, maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule', labelSelector: { matchLabels: { app } } },
  ],
});
export const uses = (claimName: string) => ({ volumes: [{ persistentVolumeClaim: { claimName } }] });

/** A tenant on a virtual clock. A host's name begins with its zone, and a Pod's with its workload's. */
export function zonedTenant(hosts: string[], config = {}, options = {}) {
  const world = virtualTenant(config, options);
  const { infra, tenant, clock } = world;
  const host = (name: string, labels = {}, spec = {}) =>
    infra.put('nodes', { metadata: { name, labels: { [ZONE]: name[0], ...labels } }, spec });
  for (const name of hosts) host(name);

  return {
    ...world,
    host,
    worker(name: string, on: string, { labels = {}, migratable = true, runStrategy = 'Always', ...given } = {}) {
      const spec = { evictionStrategy: 'LiveMigrate', ...given };
      const conditions = [{ type: 'LiveMigratable', status: migratable ? 'True' : 'False' }];
      const metadata = { name, labels: { 'capk.cluster.x-k8s.io/kubevirt-machine-name': name } };
      infra.put('virtualmachines', { metadata, spec: { runStrategy, template: { spec } } });
      infra.put('virtualmachineinstances', aVmi({ name, host: on, spec, conditions, labels: { app: 'vm' } }));
      const zoned = { [ZONE]: on[0], [BETA_ZONE]: on[0], ...labels };
      tenant.put('nodes', aNode({ name, labels: zoned, providerID: `kubevirt://${name}` }));
    },
    taint: (name: string, key = 'node-role.kubernetes.io/control-plane') =>
      tenant.edit('nodes', name, { spec: { taints: [{ key, effect: 'NoSchedule' }] } }),
    pod(name: string, nodeName: string, spec = {}, kind = 'StatefulSet') {
      const app = name.replace(/-\d+$/, '');
      tenant.put('pods', {
        metadata: {
          name,
          namespace: 'shop',
          labels: { app },
          ownerReferences: [{ kind, name: app, controller: true }],
        },
        spec: { nodeName, ...spec },
        status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] },
      });
    },
    volume(claim: string, zone: string) {
      tenant.put('persistentvolumes', {
        metadata: { name: `pv-${claim}` },
        spec: {
          claimRef: { namespace: 'shop', name: claim, uid: `uid-${claim}` },
          nodeAffinity: { required: { nodeSelectorTerms: [within([zone])] } },
        },
        status: { phase: 'Bound' },
      });
    },
    async move(name: string, to: string) {
      infra.edit('virtualmachineinstances', name, { status: { nodeName: to, migrationState: null } });
      await clock.tick(100);
    },
  };
}
