import { once } from 'node:events';
import { chmodSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { Controller } from '../../hack/lab/controller.ts';
import { deploy } from '../../hack/lab/deployment.ts';
import type { Lab } from '../../hack/lab/lab.ts';
import { pod } from '../../hack/lab/pods.ts';
import { eventually, inParallel, until } from '../../hack/lab/wait.ts';
import { sharedLab } from '../support/shared-lab.ts';
import { useWorld } from '../support/world.ts';
import { maintenanceOf } from './maintenance-builders.ts';
import { QUICK_RENEWALS, renewals, useScene, writesOf } from './scene.ts';
import { servicesIn } from './service-builders.ts';

function isAlive(pid: number) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

async function startWithHangingPlugin(lab: Lab) {
  const pids = lab.sandbox.write('hanging/pids', '');
  const command = lab.sandbox.write('hanging/plugin', `#!/bin/sh\ntrap '' TERM\necho $$ >> ${pids}\nexec sleep 600\n`);
  chmodSync(command, 0o700);
  const exec = { apiVersion: 'client.authentication.k8s.io/v1', command, interactiveMode: 'Never' };
  const kubeconfigs = { tenant: { user: { exec } } };
  const { args } = await deploy(lab, { namespace: 'default', clusterName: 'hanging', kubeconfigs });
  const started = () => readFileSync(pids, 'utf8').split('\n').filter(Boolean).map(Number);
  return { ccm: new Controller(lab.sandbox, args), started };
}

describe('work that is held up', () => {
  const world = useWorld();
  const { joins } = useScene(world);
  const lb = servicesIn(world);

  // A plugin is given a minute, which passes while the other tests run.
  let hanging: Awaited<ReturnType<typeof startWithHangingPlugin>> | undefined;
  before('start a controller whose exec plugin hangs', async () => {
    hanging = await startWithHangingPlugin(await sharedLab());
  });
  after('stop it', () => hanging?.ccm.stop());

  // Together, since each is mostly waiting. Both last longer than the Lease's renew deadline.
  it('holds up nothing else, be it a list that got 429 or a webhook that takes 11 s', async () => {
    const asked: string[] = [];
    const decide = async ({ name }: { name: string }) => {
      asked.push(name);
      if (name === 'vetted') await sleep(11_000);
      return undefined;
    };
    await world.webhook('tenant', { resources: ['nodes'], operations: ['UPDATE'], decide });
    const relay = await world.httpRelay('tenant');
    const list = { method: 'GET', path: '/api/v1/services', watch: false };
    const { hits } = relay.fail(list, { status: 429, retryAfter: 11, times: 1 });
    await world.sim.worker('vetted', { host: 'host-a', instant: true });
    const ccm = await world.start({ args: QUICK_RENEWALS, via: { tenant: relay }, wait: 'listening' });
    const throttled = await until(() => hits[0]);
    await Promise.all([joins('w1'), world.initialized('vetted'), lb.barrier()]);

    const retry = relay.seen(list)[1]!;
    expect(retry.at - throttled.at).to.be.at.least(10_950);
    const meanwhile = relay.seen(({ at, status }) => at > throttled.at && at < retry.at && status === 200);
    expect(meanwhile.filter(({ method, path }) => method === 'PUT' && path.includes('/leases'))).to.not.have.length(0);
    expect(meanwhile.filter(({ method, path }) => method === 'PATCH' && path.endsWith('/w1'))).to.not.have.length(0);
    expect(asked.filter((name) => name === 'vetted')).to.have.length(1);
    expect(ccm.logs('Stopped leading')).to.deep.equal([]);
  });

  it('leaves room for the Lease and a new Node when more Nodes drain than a connection has streams', async () => {
    const names = Array.from({ length: 150 }, (_, n) => `w${n}`);
    const pods = world.tenant.pods('default');
    await inParallel(names, async (name) => {
      const node = { tainted: false, providerID: `kubevirt://${name}` };
      await world.sim.worker(name, { host: 'host-b', evictionStrategy: 'External', instant: true, node });
      await Promise.all([world.sim.evict(name), pods.create(pod(name, { nodeName: name }))]);
    });
    const [nodes, running] = await Promise.all([world.record(world.tenant.nodes), world.record(pods)]);
    const config = { maintenance: { action: 'drain' } };
    const ccm = await world.start({ config, args: QUICK_RENEWALS, wait: 'leading' });
    // No kubelet runs, so every evicted Pod lingers and every drain waits.
    const evicted = () => [...running.items.values()].every(({ metadata }) => metadata!.deletionTimestamp);
    await running.until(evicted, { timeout: 60_000 });
    await Promise.all([joins('new'), renewals(ccm.deployment.users.tenant, 5)]);

    await pods.wipe();
    const drained = () => names.every((name) => maintenanceOf(nodes.items.get(name)!).reason === 'Drained');
    await nodes.until(drained, { timeout: 60_000 });
    expect(ccm.logs('Stopped leading')).to.deep.equal([]);
  });

  it('goes on, and ends at SIGTERM, when nobody reads standard error', async () => {
    const relay = await world.httpRelay('tenant');
    const ccm = await world.start({ args: ['-v=4'], via: { tenant: relay }, wait: 'leading' });
    const { child } = ccm.process;
    child.stderr!.pause();
    world.defer(() => child.stderr!.resume());
    let made = 0;
    await until(async () => {
      await inParallel(Array(50).keys(), () =>
        world.guests.join(`${made++}.`.padEnd(250, 'x'), { labels: { 'kubernetes.io/hostname': 'x' } }),
      );
      return ((await ccm.metric('kubevirt_ccm_log_lines_dropped_total')) ?? 0) > 0;
    });
    await joins('w1');
    ccm.signal('SIGTERM');
    const exit = await once(child, 'exit', { signal: AbortSignal.timeout(30_000) }).finally(() =>
      child.stderr!.resume(),
    );
    expect(exit).to.deep.equal([0, null]);
  });

  it('is not fought over by two leaders whose configs choose different addresses', async () => {
    const ips = ['10.1.0.1', '10.2.0.1'];
    const interfaces = ips.map((ip, n) => ({ name: `net${n}`, ipAddress: ip, ipAddresses: [ip] }));
    const start = (name: string) =>
      world.start({ config: { addresses: { interfaces: [name] } }, args: ['--leader-elect=false'] });
    const rivals = await Promise.all(['net0', 'net1'].map(start));
    await world.sim.worker('w1', { host: 'host-a', interfaces, instant: true });
    await world.event('w1', 'AddressesContested');
    await world.sim.worker('w2', { host: 'host-a', interfaces: [{ name: 'net0', ipAddress: '10.1.0.2' }] });
    await Promise.all([world.initialized('w1'), world.initialized('w2'), lb.barrier()]);
    for (const { deployment } of rivals) {
      const writes = writesOf(deployment.users.tenant);
      const patches = writes.filter((w) => w.resource === 'nodes/status' && w.name === 'w1' && w.status === 200);
      expect(patches.length).to.be.at.most(7);
    }
  });

  it('leaves no process behind when it is an exec plugin that hangs', async () => {
    const { ccm, started } = hanging!;
    await until(() => started().length > 1, { timeout: 90_000, what: 'a second run of the plugin' });
    expect(started().slice(0, -1).filter(isAlive)).to.deep.equal([]);
    expect(await ccm.stop()).to.deep.equal({ code: 0, signal: null });
    // An orphan that has been killed stays a zombie until init collects it.
    const state = (pid: number) => world.spawn('ps', ['-o', 'stat=', '-p', String(pid)]).outcome();
    for (const pid of started()) await eventually(async () => expect((await state(pid)).stdout).to.match(/^\s*(Z|$)/));
  });
});
