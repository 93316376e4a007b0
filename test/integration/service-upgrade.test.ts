import { expect } from 'chai';
import { infraName } from '../../hack/lab/balancers.ts';
import { until } from '../../hack/lab/wait.ts';
import { useWorld } from '../support/world.ts';
import { releasedRights } from './deploy/released-roles.ts';
import stored from './released-services.json' with { type: 'json' };
import { CONFIG, createServices } from './released-services.ts';
import { FINALIZER, servicesIn } from './service-builders.ts';

describe('an upgrade from the infra Services of version 0.2.0', () => {
  const world = useWorld();
  const lb = servicesIn(world);

  it('moves no address and takes nothing off, and shows beforehand the traffic that ends', async () => {
    await world.hosts.add('a', { zone: 'a' });
    await world.sim.worker('w1', { host: 'a' });
    const services = await createServices(lb);
    const before = {};
    for (const [name, { metadata, spec, status }] of Object.entries(stored)) {
      await lb.infra().create({ metadata: { ...metadata, name: infraName(services[name]) }, spec });
      before[name] = await lb.infra().patchStatus(infraName(services[name]), status);
      await lb.tenant().patchStatus(name, status);
      await (name === 'lost'
        ? lb.tenant().delete(name)
        : lb.tenant().patch(name, { metadata: { finalizers: [FINALIZER] } }));
    }
    const deployment = await world.deploy({ config: CONFIG, rights: releasedRights(world.namespace, 'default') });
    const ENDING = ['default/ranged: from outside 198.51.100.0/24', 'default/ssh: to TCP 22, which has no node port'];

    const { stdout } = await world.run(['doctor'], { deployment });
    expect(stdout.match(/(?<=traffic will end for ).*/g)).to.have.members(ENDING);
    expect(stdout.match(/(?<=default\/)\w+(?= keeps)/g)).to.have.members(['pooled', 'rival', 'addressed', 'external']);
    expect(stdout).to.include(`no tenant Service: ${infraName(services.lost)}`);
    const preview = await world.start({ deployment, args: ['--dry-run'] });
    await preview.waitForLog((line) => line.msg.startsWith('Dry run') && /\/services\//.test(line.path), { count: 6 });
    const shown = preview.logs('Ending traffic').map(({ of, traffic }) => `${of}: ${traffic}`);
    expect([...new Set(shown)]).to.have.members(ENDING);
    await preview.stop();
    for (const service of Object.values(before)) expect(await lb.infra().get(service.metadata.name)).to.eql(service);

    const ccm = await world.start({ deployment });
    const recorded = async () =>
      (await lb.infra().list()).filter((s) => s.metadata.annotations['ccm.kubevirt.io/tenant-id']);
    await until(async () => (await recorded()).length === 6);
    await lb.barrier();
    const changes = {
      ssh: { ports: [{ ...before.ssh.spec.ports[0], targetPort: 'no-route' }] },
      ranged: { loadBalancerSourceRanges: ['198.51.100.0/24'] },
    };
    const theirs = ({ annotations }) =>
      Object.entries(annotations).filter(([key]) => !key.startsWith('ccm.kubevirt.io/'));
    for (const [name, { metadata, spec, status }] of Object.entries(before)) {
      const after = await lb.infra().get(metadata.name);
      expect(after, name).to.deep.include({ spec: { ...spec, ...changes[name] }, status });
      expect([after.metadata.uid, theirs(after.metadata)], name).to.eql([metadata.uid, theirs(metadata)]);
    }
    expect(ccm.logs(/LoadBalancer(Filtered|Refused|Differs)/)).to.eql([]);

    // The records are read whole: what the tenant gives up goes.
    await lb.tenant().patch('external', { spec: { externalIPs: null } });
    await lb.twin(services.external, ({ spec }) => expect(spec).to.not.have.property('externalIPs'));
  });
});
