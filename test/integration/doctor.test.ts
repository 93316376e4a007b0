import { expect } from 'chai';
import { NODE_LABELS } from '../../ccm/controllers/placement/pools.ts';
import { addMachine } from '../../hack/lab/cluster-api.ts';
import { ZONE } from '../../hack/lab/hosts.ts';
import { pod } from '../../hack/lab/pods.ts';
import type { Outcome } from '../../hack/lab/process.ts';
import { EVERYTHING } from '../../hack/lab/user.ts';
import { need } from '../support/programs.ts';
import { useWorld, type StartOptions } from '../support/world.ts';
import {
  CONTROL_CHARACTER,
  ESCAPES,
  fromLaptop,
  holdLease,
  keepRenewing,
  OURS,
  PATIENT,
  writesOf,
} from './command-builders.ts';
import { servicesIn, WITH_SLICES } from './service-builders.ts';

const EVERY_FEATURE = {
  ...WITH_SLICES,
  host: { labels: ['*'], taints: ['*'], exposeName: true },
  maintenance: { action: 'drain', deleteVMIAfterDrain: true },
};

/** The findings as lines of "status check: message", once each is seen to have its fix and to set the exit status. */
function findingsOf({ code, stdout, stderr }: Outcome): string {
  expect(stdout, stderr).to.not.equal('');
  const { ok, findings } = JSON.parse(stdout) as { ok: boolean; findings: Record<string, string>[] };
  for (const { status, check, fix } of findings) if (status !== 'ok') expect(fix, check).to.have.length.above(10);
  const failed = findings.some(({ status }) => status === 'fail');
  expect({ ok, code }).to.deep.equal({ ok: !failed, code: failed ? 1 : 0 });
  return findings.map(({ status, check, message }) => `${status} ${check}: ${message}`).join('\n');
}

describe('doctor', () => {
  const world = useWorld();
  const lb = servicesIn(world);
  const doctor = async (options?: StartOptions) =>
    findingsOf(await world.run(['doctor', '-o', 'json', PATIENT], options));

  beforeEach(async () => {
    await world.hosts.add('metal-a', { zone: 'a', region: 'eu' });
    await world.sim.worker('w1', { host: 'metal-a' });
  });

  it('prints the right autoscaler labels for a pool, and says so if it may not look', async () => {
    await world.machines();
    await addMachine(world.infra, {
      namespace: world.namespace,
      cluster: world.clusterName,
      name: 'w1',
      deployment: 'pool',
    });
    const tell = (zone: string) =>
      world.infra
        .machineDeployments(world.namespace)
        .patch('pool', { metadata: { annotations: { [NODE_LABELS]: `${ZONE}=${zone}` } } });
    await tell('b');
    expect((await fromLaptop(world, ['doctor'])).stdout).to.match(
      /^WARN +pools +pool: .*zone b, but its VMs go to a\n.*annotate.*zone=a,.*region=eu$/m,
    );
    await tell('a');
    expect((await fromLaptop(world, ['doctor'])).stdout).to.match(/^OK +pools/m);
    expect(await doctor()).to.include('skip pools: these credentials may not list');
  });

  it('tells a laptop that a healthy cluster is safe', async () => {
    await world.start();
    await world.initialized('w1');
    const { code, stdout, stderr } = await fromLaptop(world, ['doctor']);
    expect({ code, stderr }).to.deep.equal({ code: 0, stderr: '' });
    expect(stdout).to.include('Safe to turn on');
    expect(stdout.split('\n').filter((line) => /^(WARN|FAIL)/.test(line))).to.deep.equal([]);
  });

  it('with --require-running, passes only while one of ours renews the Lease, whatever its clock says', async () => {
    const deployment = await world.deploy();
    const gate = async (lease: string, ...args: string[]) => {
      const command = ['doctor', '--require-running', '-o', 'json', `--leader-elect-resource-name=${lease}`, ...args];
      return findingsOf(await fromLaptop(world, command));
    };
    await holdLease(world, OURS, { name: 'dead', seconds: 1, renewTime: '2999-01-01T00:00:00.000000Z' });
    await keepRenewing(world, OURS, 'slow-clock');
    await keepRenewing(world, 'upstream_1', 'theirs');
    await world.start({ deployment, wait: 'leading' });
    const [real, slowClock, dead, theirs, absent, unelected] = await Promise.all([
      doctor({ deployment, args: ['--require-running'] }),
      ...['slow-clock', 'dead', 'theirs', 'absent'].map((lease) => gate(lease)),
      gate('slow-clock', '--leader-elect=false'),
    ]);
    expect(real)
      .to.match(/^ok running: .* is renewing/m)
      .and.not.match(/^fail/m);
    expect(slowClock).to.match(/^ok running/m);
    expect(dead).to.match(/^fail running: .* did not renew kube-system\/dead/m);
    expect(theirs).to.match(/^fail running: .* another controller, upstream_1/m);
    expect(absent).to.match(/^fail running: nobody holds/m);
    expect(unelected).to.match(/^fail running: without leader election/m);
  });

  it('warns of set-ups that only look right', async () => {
    await holdLease(world, OURS, { renewTime: '2020-01-01T00:00:00.000000Z' });
    expect(await doctor())
      .to.include('warn nodes: still tainted: w1 (Queued)')
      .and.include(`warn lease: nobody renews kube-system/cloud-controller-manager: it has run out under ${OURS}`);
    expect(await doctor({ config: { instancesV2: { enabled: false } } })).to.include('the node controller is off');
    expect(await doctor({ args: ['--cluster-name='] })).to.include('warn config: without --cluster-name');
    const infra = world.file('infra-admin', world.lab.infra.kubeconfig());
    expect(await doctor({ args: [`--kubeconfig=${infra}`] })).to.include('the tenant and the infra cluster are both');
    await world.tenant.nodes.delete('w1');
    expect(await doctor()).to.include('warn nodes: there is no Node yet');
  });

  for (const controllers of [
    '*',
    'cloud-node-controller',
    'cloud-node-lifecycle-controller',
    'host-maintenance-controller',
    'service-lb-controller',
    'kubevirt_eps_controller',
  ]) {
    it(`misses no permission under the chart's roles for --controllers=${controllers}`, async function () {
      await need(this, 'helm');
      const findings = await doctor({ config: EVERY_FEATURE, args: [`--controllers=${controllers}`] });
      expect(findings).to.include('ok tenant-permissions').and.include('ok infra-permissions');
      expect(findings).to.not.match(/^fail/m);
    });
  }

  it('names each permission that a newly enabled feature lacks', async function () {
    await need(this, 'helm');
    const configText: StartOptions['configText'] = ({ files }) =>
      JSON.stringify({ ...EVERY_FEATURE, kubeconfig: files.infra, namespace: world.namespace });
    const findings = await doctor({ configText });
    expect(findings).to.match(/^fail tenant-permissions: .*create pods\/eviction/m);
    expect(findings).to.match(/^fail infra-permissions: .*delete virtualmachineinstances/m);
    expect(findings).to.match(/^fail infra-permissions: .*endpointslices/m);
    expect(findings).to.match(/^fail caches: .*endpointslices/m);
  });

  it('fails for Nodes with no VMI of this cluster, and prints the fix', async () => {
    await world.guests.join('lost');
    await world.sim.worker('foreign', { host: 'metal-a', cluster: 'other' });
    const { code, stdout } = await world.run(['doctor']);
    expect(code).to.equal(1);
    expect(stdout).to.match(new RegExp(`FAIL +nodes .*${world.namespace}.*VMINotFound.*lost\\n +Fix: `));
    expect(stdout).to.match(/FAIL +nodes .*ForeignVMI.*foreign\n +Fix: /);
  });

  it('warns of hosts, config keys, blocked drains and Services, and writes nothing', async () => {
    await world.hosts.add('no-region', { zone: 'b' });
    await world.hosts.add('no-zone', { region: 'eu' });
    const conditions = [{ type: 'HostMaintenance', status: 'True', reason: 'DrainBlocked', message: 'default/db' }];
    await world.tenant.nodes.patchStatus('w1', { conditions });
    await lb.servedByUpstream(await lb.create('web', { loadBalancerIP: '192.0.2.1' }), '192.0.2.1');
    await lb.tenant().patch('web', { spec: { loadBalancerIP: '192.0.2.2' } });
    await lb.create('new');
    await lb.stray(`a${'0'.repeat(31)}`);
    const rights = { infra: EVERYTHING, tenant: EVERYTHING };
    const deployment = await world.deploy({ config: { topology: { backfil: false } }, rights });
    const findings = await doctor({ deployment });
    for (const expected of [
      /^warn config: .*topology\.backfil/m,
      /^warn hosts: no zone.*no-zone$/m,
      /^warn hosts: no region.*no-region$/m,
      /^warn maintenance: .*w1/m,
      /^warn services: default\/web .*loadBalancerIP/m,
      /^warn services: .*default\/new/m,
      /^warn services: .*no tenant Service.*a0{31}/m,
    ]) {
      expect(findings).to.match(expected);
    }
    expect(findings).to.not.match(/^fail/m);
    expect(writesOf(deployment)).to.deep.equal([]);
  });

  it('warns of a stopped VM, a drifted or still tainted Node, and election being off', async () => {
    await world.sim.worker('stopped', { host: 'metal-a', node: { tainted: false, providerID: 'kubevirt://stopped' } });
    await world.sim.stop('stopped');
    await world.sim.worker('drifted', { host: 'metal-a', node: { tainted: false, labels: { [ZONE]: 'x' } } });
    const findings = await doctor({ args: ['--leader-elect=false'] });
    for (const name of ['stopped', 'drifted', 'w1'])
      expect(findings).to.match(new RegExp(`^warn nodes: .*: ${name}`, 'm'));
    expect(findings)
      .to.match(/^warn lease: /m)
      .and.not.match(/^fail/m);
  });

  it("fails beside upstream until upstream's node controllers are off", async () => {
    await holdLease(world, 'upstream_1');
    const pods = world.infra.pods(world.namespace);
    world.defer(() => pods.wipe());
    const upstream = (...more: string[]) => {
      const args = ['--cloud-provider=kubevirt', '--cluster-name=lab', ...more];
      return pods.create(pod('upstream', { containers: [{ name: 'manager', image: 'app.invalid/app', args }] }));
    };
    const deployment = await world.deploy({
      rights: { infra: EVERYTHING, tenant: EVERYTHING },
      args: ['--controllers=cloud-node-controller', '--leader-elect-resource-name=kubevirt-ccm'],
    });
    expect(await doctor({ deployment })).to.match(/^warn upstream: upstream_1 holds/m);
    await upstream();
    expect(await doctor({ deployment })).to.match(/^fail upstream: Pod upstream/m);
    await pods.wipe();
    await upstream('--controllers=*,-cloud-node-controller,-cloud-node-lifecycle-controller');
    expect(await doctor({ deployment })).to.match(/^ok upstream/m);
  });

  it("names the Lease's holder and a host that is gone, with no control character", async () => {
    await holdLease(world, `someone${ESCAPES}`);
    await world.sim.worker('odd', { host: `metal${ESCAPES}` });
    const deployment = await world.deploy();
    for (const command of [['doctor'], ['doctor', '-o', 'json']]) {
      const { code, stdout, stderr } = await world.run(command, { deployment });
      expect(code).to.equal(1);
      expect(stdout).to.include('held by someone').and.include('said to be on them: metal');
      expect(stdout + stderr).to.not.match(CONTROL_CHARACTER);
    }
  });

  it('fails for a silent API server and for one that refuses connections', async () => {
    const [infra, tenant] = [await world.relay('infra'), await world.relay('tenant')];
    infra.silence();
    tenant.refuse();
    const findings = await doctor({ via: { infra, tenant }, args: ['--timeout=1s'] });
    expect(findings).to.match(/^fail infra-api: .*timed out/m);
    expect(findings).to.match(/^fail tenant-api: /m);
  });

  it('fails where KubeVirt is not installed', async () => {
    const deployment = await world.deploy();
    const args = [`--infra-kubeconfig=${world.file('wrong', world.lab.tenant.kubeconfig())}`];
    expect(await doctor({ deployment, args })).to.match(/^fail kubevirt: /m);
  });
});
