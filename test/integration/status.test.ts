import { expect } from 'chai';
import { infraName } from '../../hack/lab/balancers.ts';
import type { Deployment } from '../../hack/lab/deployment.ts';
import { ZONE } from '../../hack/lab/hosts.ts';
import type { Outcome } from '../../hack/lab/process.ts';
import { EVERYTHING } from '../../hack/lab/user.ts';
import { eventually, until } from '../../hack/lab/wait.ts';
import { useWorld } from '../support/world.ts';
import { CONTROL_CHARACTER, ESCAPES, fromLaptop, holdLease, OURS, PATIENT, writesOf } from './command-builders.ts';
import { shows } from './maintenance-builders.ts';
import { servicesIn } from './service-builders.ts';

const cellsOf = (table: string) => table.split('\n').map((line) => line.split(/ {2,}/));

describe('status', () => {
  const world = useWorld();
  const lb = servicesIn(world);

  beforeEach(async () => {
    await Promise.all(['a', 'b'].map((zone) => world.hosts.add(`metal-${zone}`, { zone, region: 'eu' })));
    await world.sim.worker('w1', { host: 'metal-a' });
  });

  it('shows a laptop each Node, zone and Service, as a table and as JSON', async () => {
    await world.sim.worker('moved', { host: 'metal-a' });
    const ccm = await world.start();
    await Promise.all([world.initialized('w1'), world.initialized('moved')]);
    await ccm.stop();
    await world.sim.migrate('moved', 'metal-b');
    await world.guests.join('lost');
    await world.guests.join('physical', { providerID: 'metal://1' });
    const web = await lb.create('web');
    await lb.servedByUpstream(web, '192.0.2.1');

    const [table, json] = await Promise.all([
      fromLaptop(world, ['status']),
      fromLaptop(world, ['status', '-o', 'json']),
    ]);
    expect(table).to.include({ code: 0, stderr: '' });
    expect(cellsOf(table.stdout)).to.deep.include.members([
      ['NODE', 'VMI', 'HOST', 'ZONE', 'REGION', 'STATE'],
      ['w1', 'w1', 'metal-a', 'a', 'eu', 'in sync'],
      ['lost', '<none>', '<none>', '<none>', '<none>', 'waiting: VMINotFound'],
      ['a', '2'],
      ['default/web', infraName(web), '192.0.2.1', 'ready'],
    ]);
    expect(table.stdout).to.match(/^moved +moved +metal-b +a +eu +drifted: .*zone/m);
    const { nodes, zones, services } = JSON.parse(json.stdout);
    expect(nodes.map(({ name, state, reason }: Record<string, string>) => [name, state, reason])).to.deep.equal([
      ['lost', 'waiting', 'VMINotFound'],
      ['moved', 'drifted', null],
      ['physical', 'unmanaged', null],
      ['w1', 'in sync', null],
    ]);
    expect(zones).to.deep.equal({ a: 2, '<none>': 2 });
    expect(services[0]).to.deep.include({ name: 'default/web', addresses: ['192.0.2.1'], state: 'ready' });
  });

  it('shows maintenance', async () => {
    await world.hosts.cordon('metal-a');
    const { deployment } = await world.start({ config: { maintenance: { action: 'report' } } });
    await shows(world, 'w1', { reason: 'HostCordoned' });
    expect((await world.run(['status'], { deployment })).stdout).to.match(/MAINTENANCE.*\nw1 .*HostCordoned/);
  });

  it('writes nothing and prints no control character', async () => {
    await world.sim.worker('odd', { host: `metal${ESCAPES}`, node: { tainted: false, labels: { [ZONE]: 'x' } } });
    await lb.create('web');
    const deployment = await world.deploy();
    for (const command of [['status'], ['status', '-o', 'json']]) {
      const { code, stdout, stderr } = await world.run(command, { deployment });
      expect(code).to.equal(0);
      expect(stdout).to.include('[2J');
      expect(stdout + stderr).to.not.match(CONTROL_CHARACTER);
    }
    expect(writesOf(deployment)).to.deep.equal([]);
  });

  describe('for a Node whose write the tenant refuses', () => {
    const refuseWrites = () =>
      world.webhook('tenant', {
        resources: ['nodes'],
        operations: ['UPDATE'],
        decide: async () => `frozen${ESCAPES}`,
      });
    const rowOf = ({ stdout }: Outcome) => JSON.parse(stdout).nodes[0];

    it("gives the answer, from the controller's Event or else by a dry run, until the controller stops", async () => {
      await refuseWrites();
      const ccm = await world.start({ wait: 'leading' });
      await world.event('w1', 'WriteFailed');
      const viewer = (...resources: string[]) => {
        const rules = [{ apiGroups: ['*'], resources: ['nodes', 'leases', ...resources], verbs: ['get', 'list'] }];
        return world.deploy({ rights: { tenant: [{ rules }], infra: EVERYTHING } });
      };
      const [withEvents, withNeither] = await Promise.all([viewer('events'), viewer()]);
      const json = (deployment: Deployment) => world.run(['status', '-o', 'json', PATIENT], { deployment });
      const [table, doctor, byEvent, byDryRun, blind] = await Promise.all([
        fromLaptop(world, ['status']),
        fromLaptop(world, ['doctor']),
        ...[withEvents, ccm.deployment, withNeither].map(json),
      ]);
      expect(table.stdout).to.match(/^w1 .*waiting: WriteFailed\nw1: WriteFailed: HTTP 4.*frozen/m);
      expect(doctor.stdout).to.match(/^WARN +nodes +the write fails for w1: .*frozen/m);
      expect(table.stdout + doctor.stdout).to.not.match(CONTROL_CHARACTER);
      for (const row of [byEvent, byDryRun].map(rowOf)) {
        expect(row).to.include({ state: 'waiting', reason: 'WriteFailed' });
        expect(row.answer).to.include('frozen');
      }
      expect(rowOf(blind)).to.include({ reason: 'Queued', answer: null });
      expect(blind.stdout).to.include('may neither list Events nor patch Nodes');

      await ccm.stop();
      // A slow machine can miss the deadline for releasing the Lease, which then has to run out.
      const isQueued = async () => expect(rowOf(await json(withEvents))).to.include({ reason: 'Queued', answer: null });
      await eventually(isQueued, { timeout: 60_000 });
    });

    it("takes no namesake's Event, and its dry run stores nothing", async () => {
      const involvedObject = { kind: 'Node', name: 'w1', uid: 'an-earlier-node' };
      const event = { involvedObject, reason: 'WriteFailed', source: { component: 'kubevirt-ccm' } };
      await world.tenant.events('default').create({ metadata: { name: 'old' }, ...event });
      await holdLease(world, OURS);
      const deployment = await world.deploy({ rights: { tenant: EVERYTHING, infra: EVERYTHING } });
      const before = await world.node('w1');
      await until(async () => {
        expect(rowOf(await world.run(['status', '-o', 'json'], { deployment }))).to.include({ reason: 'Queued' });
        return writesOf(deployment).length > 0;
      });
      expect(await world.node('w1')).to.deep.equal(before);
    });
  });

  it('gives up on a silent API server, and says which', async () => {
    const infra = await world.relay('infra');
    infra.silence();
    const { code, stdout, stderr } = await world.run(['status', '--timeout=1s'], { via: { infra } });
    expect({ code, stdout }).to.deep.equal({ code: 1, stdout: '' });
    expect(stderr).to.include(`infra API server ${infra.url}`).and.include('timed out');
  });
});
