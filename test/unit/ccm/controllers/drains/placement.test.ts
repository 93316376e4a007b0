import { expect } from 'chai';
import { planRepairs } from '../../../../../ccm/controllers/placement/repair.ts';
import { allows } from '../../../../../ccm/scheduling/node-rule.ts';
import { readNodeRule } from '../../../../../ccm/scheduling/pod.ts';
import { tenantStranding } from '../../../../../ccm/state/stranding.ts';
import { tenantTies } from '../../../../../ccm/state/ties.ts';
import { refuse, ZONE } from '../../../support/builders.ts';
import { RACK, requires, uses } from '../zones/builders.ts';
import { MINUTE, steeredTenant } from './builders.ts';

const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';
const MIGRATIONS = 'virtualmachineinstancemigrations';

describe('placement', () => {
  let t: ReturnType<typeof steeredTenant>;
  const setUp = (config = {}) => {
    t?.abort();
    t = steeredTenant(['a1', 'a2', 'b1', 'c1'], config);
    t.vm('db', 'a1', { evictionStrategy: 'LiveMigrate' });
  };
  beforeEach(() => setUp());
  afterEach(() => t.abort());
  const start = () => t.start().then(() => t.clock.tick(100));
  const tie = (node = 'db') => {
    t.pod(`db-${node}`, node, uses(node));
    t.volume(node, 'a');
  };
  const target = (name = 'db', spec = {}) =>
    t.webhooks.pods(
      { ...t.launcher(name, { 'kubevirt.io/migrationJobUID': 'm' }), spec: { containers: [], ...spec } },
      'ns',
    );
  /** The hosts that a Pod's required rules allow. */
  const hostsFor = (pod) => {
    const hosts = t.served.cloud.vms.hosts.values();
    return hosts
      .filter((host) => allows(readNodeRule(pod.spec), host))
      .map(({ name }) => name)
      .join();
  };
  const migration = (name: string, spec = {}) =>
    t.infra.put(MIGRATIONS, { metadata: { name }, spec: { vmiName: 'db', ...spec } });

  it("reads no Pods and records no zone until a fleet's other tenants have started", async () => {
    let resolve;
    const promise = new Promise((done) => (resolve = done));
    t.abort();
    t = steeredTenant(['a1'], {}, { yieldToStarts: () => promise });
    t.vm('db', 'a1');
    const state = () => [t.tenant.calls.some(({ path }) => path.includes('/pods')), t.record('db', 'placement')];
    await start();
    expect(state()).to.eql([false, null]);
    resolve();
    await t.clock.tick(100);
    expect(state()).to.eql([true, { zone: 'a' }]);
  });

  it('adds nothing twice, and leaves the Pod that it was given as it was', async () => {
    tie();
    await start();
    for (const pod of [t.launcher('new'), t.launcher('db'), t.launcher('db', { 'kubevirt.io/migrationJobUID': 'm' })]) {
      const before = structuredClone(pod);
      const once = t.webhooks.pods(pod, 'ns');
      expect(once.spec).not.to.eql(pod.spec);
      expect([pod, t.webhooks.pods(structuredClone(once), 'ns')]).to.eql([before, once]);
    }
  });

  it("keeps the VM's own terms and spread, and adds a requirement to each term", async () => {
    t.pod('web-0', 'db', requires('a', 'c'));
    await start();
    const nodeSelectorTerms = ['a1', 'b1', 'c1'].map((name) => ({
      matchFields: [{ key: 'metadata.name', operator: 'In', values: [name] }],
    }));
    expect(hostsFor(target())).to.equal('a1,a2,c1');
    expect(hostsFor(target('db', { affinity: { nodeAffinity: { [REQUIRED]: { nodeSelectorTerms } } } }))).to.equal(
      'a1,c1',
    );
    const own = { topologyKey: ZONE, maxSkew: 3, whenUnsatisfiable: 'DoNotSchedule' };
    const { spec } = t.webhooks.pods({ ...t.launcher('new'), spec: { topologySpreadConstraints: [own] } }, 'ns');
    expect(spec.topologySpreadConstraints.map(({ topologyKey, maxSkew }) => [topologyKey, maxSkew])).to.eql([
      [ZONE, 3],
      ['kubernetes.io/hostname', 1],
    ]);
  });

  it('confines by a copied host label too', async () => {
    setUp({ host: { labels: [RACK] } });
    for (const [name, rack] of Object.entries({ a1: '1', a2: '2', b1: '1' })) t.host(name, { [RACK]: rack });
    t.pod('web-0', 'db', { nodeSelector: { [RACK]: '1' } });
    await start();
    expect(hostsFor(target())).to.equal('a1,b1');
  });

  it('ties one Node of a zone, and only one, to a volume that is not in use', async () => {
    t.vm('other', 'a1');
    t.volume('idle', 'a');
    await start();
    expect([hostsFor(target('db')), hostsFor(target('other'))]).to.eql(['a1,a2', 'a1,a2,b1,c1']);
    t.pod('db-0', 'other', uses('idle'));
    await t.clock.tick(100);
    expect([hostsFor(target('db')), hostsFor(target('other'))]).to.eql(['a1,a2,b1,c1', 'a1,a2']);
  });

  it('lets no tenant choose a zone by labelling its Node and requiring that', async () => {
    await start();
    t.tenant.intercept = refuse(500, /PATCH/);
    t.tenant.edit('nodes', 'db', { metadata: { labels: { [ZONE]: 'c' } } });
    t.pod('web-0', 'db', requires('c'));
    await t.clock.tick(MINUTE);
    expect(hostsFor(target())).to.include('a2');
    t.tenant.intercept = () => undefined;
    await t.clock.tick(10 * MINUTE);
    expect([t.record('db', 'placement'), t.migrations()]).to.eql([{ zone: 'a' }, []]);
  });

  it('asks no API server, and confines nothing that it does not know', async () => {
    tie();
    t.tenant.intercept = refuse(500, /pods/);
    await start();
    const asked = t.tenant.requests.length + t.infra.requests.length;
    expect(target().metadata.annotations['ccm.kubevirt.io/placed']).to.equal('preferred');
    expect(t.tenant.requests.length + t.infra.requests.length).to.equal(asked);
  });

  it('gives up on a target with no room within 30 s, and lets the confinement lapse after maxWait', async () => {
    setUp({ hostDrain: { maxWait: '10m' } });
    tie();
    await start();
    const kinds = [];
    for (let i = 0; i < 4; i++) {
      const pod = await t.target(migration(`m${i}`));
      kinds.push(pod.metadata.annotations['ccm.kubevirt.io/placed']);
      await t.clock.tick(11_000);
      if (i < 3)
        expect(t.migrations()[0].metadata.annotations).to.have.keys(
          'kubevirt.io/migrationUnschedulablePodTimeoutSeconds',
        );
      await t.clock.tick(15_000);
      expect(t.migrations()).to.have.length(i < 3 ? 0 : 1);
      await t.clock.tick(4 * MINUTE);
    }
    expect(kinds).to.eql(['confined', 'confined', 'confined', 'preferred']);
  });

  it('has repair take no VM out of its failure domain', async () => {
    t.volume('idle', 'b');
    await start();
    const { cloud, sharedCaches } = t.served;
    const planned = () => planRepairs(cloud.vms, sharedCaches.built(tenantTies), sharedCaches.built(tenantStranding));
    await t.clock.tick(MINUTE);
    expect(planned().map(({ vm, to }) => [vm, to])).to.eql([['db', 'b']]);
    cloud.vms.machineOf = () => ({ failureDomain: 'a' });
    expect(planned()).to.eql([]);
  });

  describe('of a VM that has left a zone that is needed', () => {
    const arrive = async (made, host: string) => {
      await t.target(made, host);
      await t.move(made.spec.vmiName, host);
      await t.end(made, 'Succeeded');
      await t.clock.tick(100);
    };

    it('brings one VM home at a time, and each once an hour', async () => {
      t.vm('db2', 'a1', { evictionStrategy: 'LiveMigrate' });
      tie('db');
      tie('db2');
      await start();
      for (const name of ['db', 'db2']) await t.move(name, 'b1');
      for (const name of ['db', 'db2']) {
        expect(t.migrations().map(({ spec }) => spec)).to.eql([{ vmiName: name, addedNodeSelector: { [ZONE]: 'a' } }]);
        await arrive(t.migrations()[0], 'a2');
      }
      await t.move('db', 'c1');
      await t.clock.tick(59 * MINUTE);
      expect(t.migrations()).to.eql([]);
      await t.clock.tick(2 * MINUTE);
      expect(t.migrations()).to.have.length(1);
    });

    it('backs off from a zone that is full, though its tenant ties and unties it elsewhere', async () => {
      tie();
      await start();
      await t.move('db', 'b1');
      let tries = 0;
      while (t.clock.now() < 10 * MINUTE) {
        t.pod('web-0', 'db', requires('b'));
        for (const made of t.migrations()) await t.end(made, 'Failed').then(() => tries++);
        await t.clock.tick(5000);
        t.tenant.delete('pods', 'web-0');
        await t.clock.tick(31_000);
      }
      expect(tries).to.be.within(4, 5);
    });

    it('is confined again on the host that the annotation once let it leave', async () => {
      tie();
      await start();
      t.infra.edit('virtualmachineinstances', 'db', { metadata: { annotations: { 'ccm.kubevirt.io/leave': 'a1' } } });
      await t.clock.tick(100);
      expect(hostsFor(target())).to.equal('a1,a2,b1,c1');
      await t.move('db', 'b1');
      await arrive(t.migrations()[0], 'a1');
      expect(hostsFor(target())).to.equal('a1,a2');
    });

    for (const [why, prepare] of Object.entries({
      'that would strand something else': () => t.pod('web-0', 'db', requires('b')),
      'no host there is open': () => ['a1', 'a2'].forEach((host) => t.host(host, {}, { unschedulable: true })),
      'it cannot migrate': () => t.infra.edit('virtualmachineinstances', 'db', { status: { conditions: [] } }),
    })) {
      it(`does not migrate it if ${why}, and still remembers the zone`, async () => {
        tie();
        await start();
        prepare();
        await t.move('db', 'b1');
        await t.clock.tick(10 * MINUTE);
        expect([t.migrations(), t.record('db', 'placement')]).to.eql([[], { zone: 'a' }]);
      });
    }

    it('forgets the zone if the operator aimed the move, or once nothing needs it', async () => {
      setUp({ placement: { returnHome: false } });
      tie();
      await start();
      await t.move('db', 'b1');
      expect([t.migrations(), t.record('db', 'placement')]).to.eql([[], { zone: 'a' }]);
      t.infra.edit('virtualmachineinstances', 'db', { spec: { nodeSelector: { [ZONE]: 'b' } } });
      await t.clock.tick(100);
      expect(t.record('db', 'placement')).to.eql({ zone: 'b' });
      t.infra.edit('virtualmachineinstances', 'db', { spec: { nodeSelector: null } });
      await t.move('db', 'c1');
      expect(t.record('db', 'placement')).to.eql({ zone: 'c' });
    });

    it('does not fight keepZone over the zone', async () => {
      setUp({ topology: { keepZone: 'prefer' }, placement: { returnHome: false } });
      t.infra.intercept = ({ path }) => (path.includes('accessreviews') ? { status: { allowed: true } } : undefined);
      tie();
      await start();
      await t.move('db', 'b1');
      await t.clock.tick(MINUTE);
      const writes = t.infra.calls.length;
      await t.clock.tick(30 * MINUTE);
      const { annotations } = t.infra.get('virtualmachines', 'db').metadata;
      expect([annotations['ccm.kubevirt.io/kept-zone'], t.record('db', 'placement').zone]).to.eql(['a', 'a']);
      expect(t.infra.calls.slice(writes).filter(({ method }) => method === 'PATCH')).to.eql([]);
    });
  });
});
