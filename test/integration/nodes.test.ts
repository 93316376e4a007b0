import { expect } from 'chai';
import { hasTaint, UNINITIALIZED } from '../../hack/lab/guests.ts';
import { REGION, ZONE } from '../../hack/lab/hosts.ts';
import { eventually, inParallel, until } from '../../hack/lab/wait.ts';
import { useWorld } from '../support/world.ts';
import { BETA_REGION, BETA_ZONE, metricIs, QUICK_RENEWALS, renewals, useScene, writesOf } from './scene.ts';

const WAITING = 'kubevirt_ccm_uninitialized_nodes';

describe('initialising a Node', () => {
  const world = useWorld();
  const { inZone, joins, version } = useScene(world);

  it('never shows a watcher a schedulable Node without its addresses, providerID and topology', async () => {
    const theirs = { key: 'example.org/theirs', effect: 'NoSchedule' };
    // No Node waits for an address, so each VMI has one before the controller can see it.
    const machine = { host: 'host-a', instant: true, instanceType: 'u1.large', node: { taints: [theirs] } };
    const workers = Array.from({ length: 40 }, (_, n) => `w${n}`);
    const { changes, items } = await world.record(world.tenant.nodes);
    await inParallel(workers.slice(0, 20), (name) => world.sim.worker(name, machine));
    await world.start();
    await inParallel(workers.slice(20), (name) => world.sim.worker(name, machine));
    await until(() => items.size === 40 && [...items.values()].every((node) => !hasTaint(node, UNINITIALIZED)));

    for (const { object: node } of changes) {
      const { name, labels } = node.metadata!;
      if (hasTaint(node, UNINITIALIZED)) {
        expect([labels![ZONE], node.spec!.providerID]).to.deep.equal([undefined, undefined]);
        continue;
      }
      expect(node.spec).to.deep.equal({ providerID: `kubevirt://${name}`, taints: [theirs] });
      expect(labels).to.include({ [ZONE]: 'a', [BETA_ZONE]: 'a', [REGION]: 'r', [BETA_REGION]: 'r' });
      expect(labels).to.include({
        'node.kubernetes.io/instance-type': 'u1.large',
        'beta.kubernetes.io/instance-type': 'u1.large',
      });
      expect(node.status!.addresses!.map(({ type }) => type)).to.have.members(['InternalIP', 'Hostname']);
      expect(JSON.stringify(node)).to.not.include('host-a');
    }
  });

  it('finds the VMI by providerID, instance-id, hostname or the first part of an FQDN', async () => {
    await world.start();
    await world.sim.boot('vm-7', { host: 'host-a', hostname: 'seven' });
    await Promise.all(['w1', 'by-id', 'by-label'].map((name) => world.sim.boot(name, { host: 'host-a' })));
    await Promise.all(['first', 'second'].map((name) => world.sim.boot(name, { host: 'host-b' })));
    await world.guests.join('seven');
    await world.guests.join('w1.example.org');
    await world.guests.join('first', { providerID: 'kubevirt://by-id' });
    await world.guests.join('second', { labels: { 'node.kubernetes.io/instance-id': 'by-label' } });

    const matches = { seven: 'vm-7', 'w1.example.org': 'w1', first: 'by-id', second: 'by-label' };
    for (const [name, vmi] of Object.entries(matches)) {
      const { spec, metadata } = await world.initialized(name);
      expect([spec!.providerID, metadata!.labels![ZONE]]).to.deep.equal([`kubevirt://${vmi}`, 'a']);
    }
  });

  it('gives only the labels that there are values for, and overrides a zone that the kubelet set', async () => {
    await world.hosts.add('zone-only', { zone: 'a' });
    await world.hosts.add('bare');
    await world.sim.worker('w1', { host: 'zone-only', node: { labels: { [ZONE]: 'kubelet' } } });
    await world.sim.worker('w2', { host: 'bare', instanceType: 'x'.repeat(80) });
    await world.start();
    const [w1, w2] = await Promise.all([world.initialized('w1'), world.initialized('w2')]);
    expect(w1.metadata!.labels).to.include({ [ZONE]: 'a', [BETA_ZONE]: 'a' });
    expect(w1.metadata!.labels).to.not.have.any.keys(REGION, BETA_REGION);
    expect(w2.metadata!.labels).to.not.have.any.keys(ZONE, BETA_ZONE, REGION, BETA_REGION);
  });

  it('says in the metric and in one Event why each Node waits, and clears it when the cause goes', async () => {
    await world.sim.worker('unplaced');
    await world.sim.worker('foreign', { host: 'host-a', cluster: 'other' });
    await world.sim.worker('hostless', { host: 'host-c' });
    await Promise.all(['t1', 't2'].map((name) => world.sim.boot(name, { host: 'host-a', hostname: 'twin' })));
    await Promise.all(['early', 'twin'].map((name) => world.guests.join(name)));
    const ccm = await world.start({ config: { topology: { waitFor: '1h' } } });
    await joins('prompt');

    const reasons = {
      early: 'VMINotFound',
      twin: 'VMIAmbiguous',
      foreign: 'ForeignVMI',
      unplaced: 'VMINotPlaced',
      hostless: 'HostUnreadable',
    };
    for (const [name, reason] of Object.entries(reasons)) {
      const event = await world.event(name, reason);
      expect(event.type).to.equal('Warning');
      expect(event.message).to.not.include('host-');
      expect(await ccm.metric(WAITING, { reason })).to.equal(1);
      expect(await world.taints(name)).to.deep.equal([UNINITIALIZED]);
      expect(await world.events(name)).to.have.length(1);
      await ccm.waitForLog(new RegExp(reason));
    }
    expect(await ccm.metric('kubevirt_ccm_oldest_uninitialized_node_age_seconds')).to.be.at.least(4);
    expect(await world.events('prompt')).to.deep.equal([]);

    await world.sim.boot('early', { host: 'host-b' });
    await world.sim.delete('t2');
    await world.sim.place('unplaced', 'host-b');
    await world.hosts.add('host-c', { zone: 'c' });
    for (const [name, zone] of Object.entries({ early: 'b', twin: 'a', unplaced: 'b', hostless: 'c' }))
      expect((await world.initialized(name)).metadata!.labels).to.include({ [ZONE]: zone });
    await metricIs(ccm, WAITING, 1);
  });

  it("neither writes nor counts a Node that is someone else's", async () => {
    const others = {
      unmanaged: { labels: { 'ccm.kubevirt.io/managed': 'false' } },
      virtual: { labels: { 'tenancy.x-k8s.io/virtualnode': 'false' } },
      elsewhere: { providerID: 'metal://rack-1' },
    };
    for (const [name, node] of Object.entries(others)) await world.sim.worker(name, { host: 'host-a', node });
    const versions = () => Promise.all(Object.keys(others).map(version));
    const before = await versions();
    const ccm = await world.start({ wait: 'leading' });
    await joins('ours');
    await metricIs(ccm, WAITING, 0);
    expect(await versions()).to.deep.equal(before);
  });

  it('ignores the cluster label while --cluster-name is left out', async () => {
    await world.sim.worker('w1', { host: 'host-a', cluster: 'other' });
    await world.start({ clusterName: null });
    await world.initialized('w1');
  });

  it('makes no request while idle, whatever heartbeats and unrelated changes come', async () => {
    const ccm = await world.start({ args: QUICK_RENEWALS, wait: 'leading' });
    await joins('w1');
    const { tenant, infra } = ccm.deployment.users;
    await until(() => tenant.requests().some(({ resource }) => resource === 'pods'));
    await renewals(tenant, 2);
    const requests = () => [...tenant.requests().filter(({ resource }) => resource !== 'leases'), ...infra.requests()];
    const before = requests();
    for (const n of ['1', '2', '3', '4']) {
      await world.guests.heartbeat('w1');
      await world.hosts.edit('host-a', { labels: { unrelated: n } });
      await world.sim.vmis.patch('w1', { metadata: { annotations: { unrelated: n } } });
      await renewals(tenant, 3);
    }
    expect(requests()).to.deep.equal(before);
    for (const { userAgent, status } of before) {
      expect(userAgent).to.match(/^kubevirt-ccm\//);
      expect(status).to.be.below(400);
    }
    const writes = writesOf(tenant).filter(({ resource }) => resource !== 'leases');
    expect(writes.map(({ verb, resource }) => `${verb} ${resource}`)).to.deep.equal([
      'patch nodes/status',
      'patch nodes',
    ]);
  });

  it('keeps a taint that another writer adds while its own write is on the way', async () => {
    const relay = await world.httpRelay('tenant');
    const held = relay.hold({ method: 'PATCH', path: /nodes\/w1$/ }, 1);
    await world.start({ via: { tenant: relay } });
    await world.sim.worker('w1', { host: 'host-a' });
    await until(() => held.hits.length > 0);
    await world.tenant.nodes.update('w1', ({ spec }) => spec!.taints!.push({ key: 'theirs', effect: 'NoSchedule' }));
    held.lift();
    await world.initialized('w1');
    expect(await world.taints('w1')).to.deep.equal(['theirs']);
  });

  it('works with only `get` on hosts, and does not keep asking for more', async () => {
    const ccm = await world.start({ values: { rbac: { hosts: 'get' } }, args: QUICK_RENEWALS });
    const { tenant, infra } = ccm.deployment.users;
    for (const name of ['w1', 'w2', 'w3']) expect((await joins(name)).metadata!.labels).to.include({ [ZONE]: 'a' });
    await world.sim.migrate('w1', 'host-b');
    await inZone('w1', 'b');
    await renewals(tenant, 8);
    expect(infra.requests().filter(({ status }) => status === 403).length).to.be.at.most(1);
    const reads = infra.requests().filter(({ verb, resource }) => verb === 'get' && resource === 'nodes');
    // One for each landing, and one for the migration's target if that was seen in time.
    expect(reads.length).to.be.at.most(5);
    expect((await ccm.get('/readyz')).status).to.equal(200);
  });

  it('never asks for hosts when zones are off', async () => {
    const ccm = await world.start({ config: { instancesV2: { zoneAndRegionEnabled: false } } });
    expect((await joins('w1')).metadata!.labels).to.not.have.any.keys(ZONE, REGION);
    const requests = ccm.deployment.users.infra.requests();
    expect(requests.filter(({ resource, status }) => resource === 'nodes' || status === 403)).to.deep.equal([]);
  });

  it('writes no Node when instancesV2 is off', async () => {
    await world.sim.worker('w1', { host: 'host-a' });
    const ccm = await world.start({ config: { instancesV2: { enabled: false } }, args: QUICK_RENEWALS });
    const { tenant } = ccm.deployment.users;
    await renewals(tenant, 3);
    expect(tenant.requests().filter(({ resource }) => resource.startsWith('nodes'))).to.deep.equal([]);
  });

  it('logs the writes of a dry run and makes none, the Lease included', async () => {
    await world.sim.worker('w1', { host: 'host-a' });
    await world.guests.join('dead', { tainted: false, ready: false, providerID: 'kubevirt://dead' });
    const ccm = await world.start({ args: ['--dry-run'], config: { lifecycle: { deletionGracePeriod: '200ms' } } });
    await ccm.waitForLog(/kubevirt:\/\/w1/);
    await ccm.waitForLog(/delete.*dead|dead.*delete/i);
    await eventually(async () => expect(await ccm.metric(WAITING)).to.equal(1));
    expect(await ccm.metric('kubevirt_ccm_node_deletions_total')).to.equal(0);
    expect((await ccm.stop()).code).to.equal(0);
    expect(Object.values(ccm.deployment.users).flatMap(writesOf)).to.deep.equal([]);
  });
});
