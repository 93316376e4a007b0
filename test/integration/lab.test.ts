import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import { Api } from '../../hack/lab/api.ts';
import { addressOf, loadBalancer } from '../../hack/lab/balancers.ts';
import { pod, setBudget } from '../../hack/lab/pods.ts';
import { Process } from '../../hack/lab/process.ts';
import { EVERYTHING, User } from '../../hack/lab/user.ts';
import { eventually, until } from '../../hack/lab/wait.ts';
import { need } from '../support/programs.ts';
import { useWorld } from '../support/world.ts';

const statusOf = (request: Promise<unknown>) =>
  request.then(
    () => 200,
    (error) => error.status ?? 'no answer',
  );

describe('the lab', () => {
  const world = useWorld();

  async function clientVia(relay: { url: string }) {
    const user = await User.create(world.lab.infra, EVERYTHING);
    const api = new Api(relay.url, world.lab.infra.ca, user.token);
    world.defer(() => api.close());
    return api;
  }

  describe('leaves no process or file', () => {
    const script = `
      const { Lab } = await import('./hack/lab/lab.ts');
      process.on('SIGUSR2', () => console.log('idle'));
      await Lab.start();
      console.log('up');
      setInterval(() => {}, 1000);`;

    function startLab(env = {}) {
      const dir = join(dirname(world.file('marker', '')), 'tmp');
      mkdirSync(dir);
      const args = ['--import=tsx', '--input-type=module', '-e', script];
      const child = new Process(process.execPath, args, { env: { ...process.env, TMPDIR: dir, ...env } });
      world.defer(() => child.kill());
      const files = () => readdirSync(dir).filter((name) => name.startsWith('kubevirt-ccm-'));
      const has = (pid: string, file: string, text: string) => {
        try {
          return readFileSync(`/proc/${pid}/${file}`, 'utf8').includes(text);
        } catch {
          return false;
        }
      };
      const inside = (pid: string) => has(pid, 'environ', `TMPDIR=${dir}`);
      const processes = () => readdirSync('/proc').filter((pid) => /^\d+$/.test(pid) && inside(pid));
      const serving = async () => {
        const servers = () => processes().filter((pid) => has(pid, 'cmdline', '--etcd-servers'));
        await child.until(() => servers().length === 2, { timeout: 60_000 });
        // Between starting a process and telling the reaper of it, kill -9 would lose it. No handler runs in there.
        child.signal('SIGUSR2');
        await child.until(() => child.stdout.includes('idle'));
      };
      const clean = () => eventually(() => expect([...files(), ...processes()]).to.deep.equal([]));
      return { child, processes, serving, clean };
    }

    before(function () {
      if (process.platform !== 'linux') this.skip();
    });

    it('after Ctrl-C', async () => {
      const { child, processes, clean } = startLab();
      await child.until(() => child.stdout.includes('up'), { timeout: 100_000 });
      expect(processes().length).to.be.at.least(4);
      process.kill(-child.child.pid!, 'SIGINT');
      expect((await child.exited).code).to.equal(130);
      await clean();
    });

    for (const signal of ['SIGTERM', 'SIGKILL'] as const) {
      it(`after ${signal} while it starts`, async () => {
        const { child, serving, clean } = startLab();
        await serving();
        child.signal(signal);
        await child.exited;
        await clean();
      });
    }

    it('after a failed start, whose cause it gives', async () => {
      const fake = world.file('assets/kube-apiserver', '#!/bin/sh\necho no such flag >&2\nexit 1\n');
      await world.spawn('chmod', ['+x', fake]).output();
      const { child, clean } = startLab({ KUBEBUILDER_ASSETS: dirname(fake) });
      expect((await child.outcome()).stderr).to.include('no such flag');
      await clean();
    });
  });

  it("gives a deployment the chart's rights and no more, and records its requests", async function () {
    await need(this, 'helm');
    const { users } = await world.deploy({ config: { instancesV2: { zoneAndRegionEnabled: false } } });
    const api = world.lab.infra.connect(users.infra.token);
    world.defer(() => api.close());
    expect(await statusOf(api.vmis(world.namespace).list())).to.equal(200);
    expect(await statusOf(api.nodes.list())).to.equal(403);
    const seen = () => users.infra.requests().map(({ verb, resource, status }) => `${verb} ${resource} ${status}`);
    await eventually(() => expect(seen()).to.have.members(['list virtualmachineinstances 200', 'list nodes 403']));
  });

  it('holds a host drain until a VMI with the External strategy is deleted', async () => {
    await world.hosts.add('a', { zone: 'a' });
    await world.sim.worker('moves', { host: 'a', evictionStrategy: 'LiveMigrate' });
    await world.sim.worker('waits', { host: 'a', evictionStrategy: 'External' });
    const drained = world.sim.drain('a', { to: 'b' });
    await until(async () => (await world.sim.vmis.get('waits')).status?.evacuationNodeName === 'a');
    await world.sim.vmis.delete('waits');
    await drained;
    const places = (await world.sim.vmis.list()).map(({ status }) => [status?.nodeName, status?.evacuationNodeName]);
    expect(places).to.deep.equal(Array(2).fill(['b', undefined]));
  });

  it('runs Pods, honours their budgets and gives Services addresses', async () => {
    await Promise.all([world.runPods(), world.assignAddresses()]);
    const [pods, labels] = [world.tenant.pods('default'), { app: 'db' }];
    const evict = () =>
      statusOf(world.tenant.request('POST', `${pods.path}/db/eviction`, { metadata: { name: 'db' } }));
    await pods.create(pod('db', { nodeName: 'w1' }, { labels }));
    await until(async () => (await pods.get('db')).status?.phase === 'Running');
    await setBudget(world.tenant, 'db', { labels, allowed: 0 });
    expect(await evict()).to.equal(429);
    await setBudget(world.tenant, 'db', { labels, allowed: 1 });
    expect(await evict()).to.equal(200);
    await until(async () => !(await pods.find('db')));

    await world.infra.services(world.namespace).create(loadBalancer('web'));
    await until(async () => addressOf(await world.infra.services(world.namespace).get('web')));
  });

  it('refuses connections through a relay until it is healed', async () => {
    const relay = await world.relay('infra');
    const api = await clientVia(relay);
    expect(await statusOf(api.nodes.list())).to.equal(200);
    relay.refuse();
    expect(await statusOf(api.nodes.list())).to.not.equal(200);
    await relay.heal();
    await eventually(() => api.nodes.list());
  });

  it('fails, holds and halves single requests through a relay', async () => {
    const relay = await world.httpRelay('infra');
    const api = await clientVia(relay);
    relay.fail({ path: '/nodes' }, { status: 429, retryAfter: 1, times: 1 });
    expect(await statusOf(api.nodes.list())).to.equal(429);

    const watch = await api.nodes.watch();
    const halved = relay.cutWatchLine();
    const held = relay.hold({ method: 'POST' });
    const created = api.nodes.create({ metadata: { name: 'a' } });
    await until(() => held.hits.length > 0);
    expect(await world.infra.nodes.find('a')).to.equal(undefined);
    held.lift();
    await created;
    await watch.until(() => watch.items.has('a'));
    watch.stop();
    expect(halved.hits).to.have.length(1);
    expect(relay.seen({ watch: true })).to.have.length(2);
  });

  it("goes back to a backup of one cluster's etcd, versions and all, and its own watches follow", async () => {
    const nodes = await world.record(world.tenant.nodes);
    await world.guests.join('early');
    const backup = await world.lab.tenant.etcd.backUp();
    await world.lab.tenant.etcd.advance(100);
    const [late] = await Promise.all([world.guests.join('late'), world.hosts.add('host')]);
    await world.lab.tenant.restore(backup);
    const next = await world.guests.join('next');
    expect(Number(next.metadata!.resourceVersion)).to.be.below(Number(late.metadata!.resourceVersion));
    await eventually(() => expect([...nodes.items.keys()]).to.have.members(['early', 'next']));
    expect(await world.infra.nodes.list()).to.have.length(1);
  });

  it("adds a tenant that shares nothing with the first, and serves Cluster API's versions on demand", async () => {
    const [second] = await Promise.all([world.addTenant('second'), world.clusterApi(['v1beta2'])]);
    await second.api.nodes.create({ metadata: { name: 'w1' } });
    expect(await world.tenant.nodes.list()).to.deep.equal([]);
    expect(second.ca).to.not.equal(world.lab.tenant.ca);
    await world.infra.clusters(world.namespace, 'v1beta2').create({ metadata: { name: 'a' }, spec: { paused: true } });
    expect(await statusOf(world.infra.clusters(world.namespace, 'v1beta1').get('a'))).to.equal(404);
    await world.clusterApi(['v1beta1', 'v1beta2']);
    expect((await world.infra.clusters(world.namespace, 'v1beta1').get('a')).spec).to.deep.equal({ paused: true });
  });

  it('answers 410 to an old watch once history has expired', async () => {
    const { metadata } = await world.guests.join('w1');
    await world.guests.join('w2');
    await world.lab.tenant.expireHistory();
    const path = `/api/v1/nodes?watch=true&timeoutSeconds=5&resourceVersion=${metadata!.resourceVersion}`;
    expect(await world.tenant.request('GET', path)).to.nested.include({ 'object.code': 410 });
  });
});
