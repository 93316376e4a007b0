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
const PLACEMENT = {
  pods: 'list watch',
  persistentvolumes: 'list watch',
  namespaces: 'list watch',
  poddisruptionbudgets: 'list watch',
};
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
      { nodes: 'get', virtualmachineinstances: READ, pods: 'list watch', virtualmachines: READ },
      { nodes: 'delete get list patch watch', 'nodes/status': 'patch', ...PLACEMENT },
    ],
    [
      'zones alone',
      { controllers: ['zone-controller'] },
      { nodes: READ, virtualmachineinstances: READ, pods: 'list watch', virtualmachines: READ },
      { nodes: 'list watch', ...PLACEMENT },
    ],
    [
      'the out-of-service taint',
      { controllers: ['cloud-node-lifecycle-controller'], config: { lifecycle: { outOfServiceAfter: '5m' } } },
      { nodes: 'get', virtualmachineinstances: READ, pods: 'list watch', virtualmachines: READ },
      { nodes: 'delete get list patch watch' },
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
      { virtualmachineinstances: READ, pods: 'list watch', services: 'list watch', endpointslices: MANAGE },
      { nodes: 'list watch', services: 'list watch', endpointslices: 'list watch' },
    ],
    [
      'Nodes that are never deleted',
      {
        controllers: ['*', '-cloud-node-lifecycle-controller', '-zone-controller'],
        config: { loadBalancer: { enabled: false } },
      },
      { nodes: READ, virtualmachineinstances: READ, pods: 'list watch' },
      { nodes: 'get list patch watch', 'nodes/status': 'patch' },
    ],
    [
      'drains alone',
      { controllers: ['host-maintenance-controller'], config: EVERYTHING },
      { nodes: READ, virtualmachineinstances: 'delete get list watch', pods: 'list watch', virtualmachines: 'get' },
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
    ['a zero delay', { lifecycle: { outOfServiceAfter: '0m0.0s' } }, false],
    ['keepZone', { topology: { keepZone: 'prefer' } }, true],
    ['host labels', { host: { labels: ['rack'] } }, true],
    ['host taints', { host: { taints: ['dedicated'] } }, true],
    ['cordons', { maintenance: { action: 'report' } }, true],
  ] as const) {
    it(`have ${expected ? 'a' : 'no'} ClusterRole with zones off and ${what} on`, async () => {
      const found = kinds(await render({ config: { ...NO_ZONES, ...config } }));
      expect(found.filter((kind) => kind.startsWith('Cluster'))).to.have.length(expected ? 2 : 0);
    });
  }

  it('let VMs be patched only while zones are kept, or that is being undone', async () => {
    const onVMs = async (values: object) => rights(await render(values)).virtualmachines;
    const config = { topology: { keepZone: 'prefer' } };
    expect(await onVMs({})).to.equal(READ);
    expect(await onVMs({ config })).to.equal('get list patch watch');
    expect(await onVMs({ rbac: { undoKeepZone: true } })).to.equal('get list patch watch');
    expect(await onVMs({ config, controllers: ['*', '-zone-controller'] })).to.equal(READ);
  });

  it("have OpenShift's right for slices only there, or on request", async () => {
    const openShift = ['--api-versions=security.openshift.io/v1'];
    const granted = async (restrictedEndpointSlices: unknown, args: string[]) =>
      rights(await render({ config: EVERYTHING, rbac: { restrictedEndpointSlices } }, { args }))[
        'endpointslices/restricted'
      ];
    expect(await granted('auto', openShift)).to.equal('create');
    expect(await granted(true, [])).to.equal('create');
    expect(await granted('auto', [])).to.equal(undefined);
    expect(await granted(false, openShift)).to.equal(undefined);
  });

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
