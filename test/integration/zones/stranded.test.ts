import { expect } from 'chai';
import { ZONE } from '../../../hack/lab/hosts.ts';
import { pod } from '../../../hack/lab/pods.ts';
import { until } from '../../../hack/lab/wait.ts';
import { need } from '../../support/programs.ts';
import { useWorld } from '../../support/world.ts';
import { fromLaptop, writesOf } from '../command-builders.ts';
import { releasedRights } from '../deploy/released-roles.ts';
import { metricIs, useScene } from '../scene.ts';
import { startDatabase } from './database.ts';

const [PODS, VOLUMES] = ['kubevirt_ccm_stranded_pods', 'kubevirt_ccm_stranded_volumes'];

describe('a VM that leaves its zone', () => {
  const world = useWorld();
  const { joins, moves } = useScene(world);
  const worker = (name: string, host: string) => world.sim.worker(name, { host, evictionStrategy: 'LiveMigrate' });

  it('strands a StatefulSet that impact named before the drain, and that is warned of until it can run', async function () {
    await need(this, 'kube-scheduler');
    await need(this, 'kube-controller-manager');
    await Promise.all([worker('w1', 'host-a'), worker('w2', 'host-b')]);
    const [ccm, database] = await Promise.all([world.start(), startDatabase(world, 'a')]);
    const { deployment } = ccm;
    await database.runsOn('w1');

    const commander = await world.deploy();
    const ask = (...args: string[]) => world.run(['impact', '--timeout=60s', ...args], { deployment: commander });
    const [table, json, other, zone] = await Promise.all([
      fromLaptop(world, ['impact', '--timeout=60s', '--host', 'host-a']),
      ask('--host=host-a', '-o', 'json'),
      ask('--host=host-b'),
      ask('--zone=a'),
    ]);
    expect([table.code, json.code, other.code, zone.code]).to.eql([2, 2, 0, 2]);
    expect(table.stdout).to.match(/^StatefulSet default\/db +volume stranded +data-db-0 needs zone a/m);
    expect(JSON.parse(json.stdout).hosts[0].harms[0]).to.deep.include({ name: 'db', claims: ['data-db-0'] });
    expect(zone.stdout).to.match(/^StatefulSet default\/db +goes down/m);
    expect(writesOf(commander)).to.eql([]);

    await world.sim.migration.begin('w1', 'host-b');
    expect((await world.event('w1', 'ZoneChangeAhead')).message).to.include('claim default/data-db-0');
    await moves('w1', 'b');
    const { type, involvedObject, message } = await world.event('data-db-0', 'ZoneMismatch');
    const { uid } = (await world.tenant.claims('default').get('data-db-0')).metadata;
    expect({ type, ...involvedObject }).to.include({ type: 'Warning', kind: 'PersistentVolumeClaim', uid });
    expect(message).to.include('No Node fits');
    await metricIs(ccm, VOLUMES, 1);
    const status = (...args: string[]) => world.run(['status', '--timeout=60s', ...args], { deployment: commander });
    const [text, data] = await Promise.all([status(), status('-o', 'json')]);
    expect(text.stdout).to.match(/^w1 .* stranded: claim default\/data-db-0$/m);
    expect(JSON.parse(data.stdout).nodes[0]).to.deep.include({
      state: 'in sync',
      stranded: ['claim default/data-db-0'],
    });

    // The scheduler agrees: the Pod's successor has nowhere to go, until a Node is in its zone again.
    await world.tenant.pods('default').delete('db-0');
    await database.isUnschedulable();
    expect(await ccm.metric(VOLUMES)).to.equal(1);
    await joins('w3');
    await database.runsOn('w3');
    await metricIs(ccm, VOLUMES, 0);
    expect(deployment.users.tenant.requests().filter(({ status }) => status === 403)).to.eql([]);
  });

  it('is warned of ahead with only `get` on hosts, and its Pods until they go', async () => {
    await Promise.all([worker('w1', 'host-a'), worker('w2', 'host-a')]);
    const pods = world.tenant.pods('default');
    const labelSelector = { matchLabels: { app: 'web' } };
    const spread = { topologyKey: ZONE, maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule', labelSelector };
    await pods.create(pod('pinned', { nodeName: 'w1', nodeSelector: { [ZONE]: 'a', 'kubernetes.io/os': 'linux' } }));
    for (const name of ['web-1', 'web-2']) {
      await pods.create(pod(name, { nodeName: 'w1', topologySpreadConstraints: [spread] }, { labels: { app: 'web' } }));
    }
    await pods.create(pod('pending', { nodeSelector: { [ZONE]: 'c' } }));
    const ccm = await world.start({ values: { rbac: { hosts: 'get' } } });
    await Promise.all([world.initialized('w1'), world.initialized('w2')]);
    await world.sim.migration.begin('w1', 'host-b');
    await world.event('w1', 'ZoneChangeAhead');
    await moves('w1', 'b');
    expect((await world.event('pinned', 'ZoneMismatch')).involvedObject.kind).to.equal('Pod');
    await world.event('web-1', 'SpreadLost');
    expect((await world.event('pending', 'ZoneMismatch')).message).to.include('cannot start');
    await metricIs(ccm, PODS, 2);
    await pods.patchStatus('pinned', { phase: 'Failed' });
    await metricIs(ccm, PODS, 1);
    await pods.delete('pending');
    await metricIs(ccm, PODS, 0);
  });

  it("is still followed under the released chart's roles, with no count and no stream of refusals", async () => {
    const ccm = await world.start({ rights: releasedRights(world.namespace) });
    const { deployment } = ccm;
    const said = () => ccm.logs('No permission to watch; doing without').map(({ resource }) => resource);
    const lacking = ['pods', 'persistentvolumes', 'poddisruptionbudgets', 'namespaces'];
    await until(() => lacking.every((resource) => said().includes(resource)));
    await joins('w1');
    for (const zone of ['b', 'a', 'b'] as const) await moves('w1', zone);
    await joins('w2');
    const refused = deployment.users.tenant.requests().filter(({ status }) => status === 403);
    expect(refused.map(({ resource }) => resource)).to.have.members(lacking);
    expect([await ccm.metric(PODS), await ccm.metric('kubevirt_ccm_stranded_unknown')]).to.eql([undefined, 2]);

    const run = (...args: string[]) => world.run([...args, '--timeout=60s'], { deployment });
    const [status, doctor, impact] = await Promise.all([run('status', '-o', 'json'), run('doctor'), run('impact')]);
    expect([status.code, doctor.code, impact.code]).to.eql([0, 0, 1]);
    expect(JSON.parse(status.stdout).warnings).to.eql([]);
    expect(doctor.stdout).to.match(/^WARN +tenant-permissions +may not list, watch persistentvolumes, so stranded/m);
    expect(impact.stdout).to.include('cannot list pods');
  });
});
