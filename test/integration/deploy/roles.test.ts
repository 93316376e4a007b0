import { expect } from 'chai';
import { kinds, matchSnapshot, needs, one, render, type Manifest } from './helm.ts';

/** The verbs by resource. */
const rights = (objects: Manifest[]) =>
  Object.fromEntries(
    objects
      .flatMap(({ rules }) => rules ?? [])
      .filter(({ resources }) => !['leases', 'events'].includes(resources![0]))
      .map(({ resources, verbs }) => [resources!.join(), verbs.toSorted().join(' ')]),
  );

const READ = 'get list watch';
const MANAGE = 'create delete get list patch watch';
const NO_ZONES = { instancesV2: { zoneAndRegionEnabled: false } };
const EVERYTHING = {
  loadBalancer: { enableEPSController: true },
  maintenance: { action: 'drain', deleteVMIAfterDrain: true },
};

describe("the chart's roles", () => {
  needs('helm');

  for (const [what, values, infra, tenant] of [
    [
      'beside mode',
      { mode: 'beside', rbac: { hosts: 'get' }, config: { loadBalancer: { enableEPSController: true } } },
      { nodes: 'get', virtualmachineinstances: READ, virtualmachines: READ },
      { nodes: 'delete get list patch watch', 'nodes/status': 'patch' },
    ],
    [
      'Services alone',
      { config: { instancesV2: { enabled: false }, maintenance: EVERYTHING.maintenance } },
      { services: MANAGE },
      { services: 'get list patch watch', 'services/status': 'patch' },
    ],
    [
      'EndpointSlices alone',
      { controllers: ['kubevirt_eps_controller'], config: EVERYTHING },
      { virtualmachineinstances: READ, services: 'list watch', endpointslices: MANAGE },
      { nodes: 'list watch', services: 'list watch', endpointslices: 'list watch' },
    ],
    [
      'Nodes that are never deleted',
      { controllers: ['*', '-cloud-node-lifecycle-controller'], config: { loadBalancer: { enabled: false } } },
      { nodes: READ, virtualmachineinstances: READ },
      { nodes: 'get list patch watch', 'nodes/status': 'patch' },
    ],
    [
      'drains alone',
      { controllers: ['host-maintenance-controller'], config: EVERYTHING },
      { nodes: READ, virtualmachineinstances: 'delete get list watch', virtualmachines: 'get' },
      { nodes: 'get list patch watch', 'nodes/status': 'patch', pods: 'list watch', 'pods/eviction': 'create' },
    ],
  ] as const) {
    it(`grant only what is needed for ${what}`, async () => {
      expect(rights(await render(values))).to.eql(infra);
      expect(rights(await render({ ...values, tenantRBAC: { render: true } }))).to.eql(tenant);
    });
  }

  for (const [what, config, expected] of [
    ['nothing', {}, false],
    ["the host's name", { host: { exposeName: true } }, false],
    ['evictions', { maintenance: { action: 'drain', triggers: ['eviction'] } }, false],
    ['no trigger', { maintenance: { action: 'report', triggers: [] } }, false],
    ['host labels', { host: { labels: ['rack'] } }, true],
    ['host taints', { host: { taints: ['dedicated'] } }, true],
    ['cordons', { maintenance: { action: 'report' } }, true],
  ] as const) {
    it(`have ${expected ? 'a' : 'no'} ClusterRole with zones off and ${what} on`, async () => {
      const found = kinds(await render({ config: { ...NO_ZONES, ...config } }));
      expect(found.filter((kind) => kind.startsWith('Cluster'))).to.have.length(expected ? 2 : 0);
    });
  }

  it("go to the VMs' namespace, for the account in the release's", async () => {
    const objects = await render({ config: { namespace: 'vms' }, serviceAccount: { create: false, name: 'mine' } });
    expect(one(objects, 'Role').metadata.namespace).to.equal('vms');
    expect(one(objects, 'RoleBinding')).to.deep.nested.include({
      'metadata.namespace': 'vms',
      subjects: [{ kind: 'ServiceAccount', name: 'mine', namespace: 'tenant-blue' }],
    });
  });

  it('have no wildcard with every feature on', async () => {
    const objects = await render({ config: EVERYTHING, securePort: 10258 });
    expect(JSON.stringify(objects.map(({ rules }) => rules))).not.to.contain('*');
  });

  it('render alone for the tenant, as in the snapshot', async () => {
    const values = { config: EVERYTHING, alerts: { enabled: true }, tenantRBAC: { render: true } };
    matchSnapshot('tenant-roles', await render(values));
  });
});
