import { expect } from 'chai';
import { Subject } from 'rxjs';
import { healthOf, type Problem } from '../../../../ccm/controllers/health/health.ts';
import { HealthMonitor } from '../../../../ccm/controllers/health/monitor.ts';
import { loadBalancerName } from '../../../../providers/kubevirt/services/infra-service.ts';
import { aNode, aVmi, CLUSTER, refuse, TAINT, ZONE } from '../../support/builders.ts';
import { EPOCH } from '../../support/clock.ts';
import { testContext } from '../../support/context.ts';
import { mergePatch } from '../../support/merge-patch.ts';
import { virtualTenant } from '../../support/tenant.ts';

const [VMS, VMIS] = ['virtualmachines', 'virtualmachineinstances'];
const labels = { [CLUSTER]: 'blue', 'cluster.x-k8s.io/role': 'worker' };
const HOSTS = { a1: 'a', a2: 'a', b1: 'b' };
const NOT_READY = {
  status: { conditions: [{ type: 'Ready', status: 'Unknown', lastTransitionTime: '2026-03-04T14:02:09Z' }] },
};
const UNREADY = { conditions: [{ type: 'Ready', status: 'False' }] };

/** A tenant whose workers w1, w2 and so on are on these hosts. */
async function setUp(hosts = ['a1', 'b1'], { spec = {}, start = true, ...options } = {}) {
  const world = virtualTenant({}, { flags: ['--cluster-name=blue'], ...options });
  const { infra, tenant, clock, signal, served } = world;
  const monitor = new HealthMonitor(clock);
  monitor.follow(served.healthSources(), signal);
  for (const [name, zone] of Object.entries(HOSTS)) infra.put('nodes', aNode({ name, labels: { [ZONE]: zone, name } }));
  const addVM = (name: string, runStrategy = 'Always') =>
    infra.put(VMS, {
      metadata: { name, labels, creationTimestamp: new Date(EPOCH).toISOString() },
      spec: { runStrategy },
    });
  for (const [index, host] of hosts.entries()) {
    const name = `w${index + 1}`;
    addVM(name);
    infra.put(VMIS, aVmi({ name, host, labels, spec }));
    tenant.put('nodes', aNode({ name, taints: [TAINT] }));
  }
  const health = () => monitor.health.value!;
  /** The health, and then each problem's reason. */
  const after = async (ms = 2000) => {
    await clock.tick(ms);
    return [health().health, ...health().problems.map(({ reason }) => reason)].join(' ');
  };
  const longest = () => {
    let seconds: number | undefined;
    monitor.measure(({ name }, value) => name.includes('longest') && (seconds = Math.max(seconds ?? 0, value)));
    return seconds;
  };
  if (start) await world.start();
  return { ...world, health, after, addVM, longest };
}

describe("a tenant's health", () => {
  it('is Degraded by a dead host while its VMI and Node still read Ready', async () => {
    const { infra, after, health } = await setUp();
    expect(await after()).to.equal('Healthy');
    expect(health()).to.deep.include({ nodes: { ready: 2, total: 2 }, hosts: 2, zones: 2 });
    infra.edit('nodes', 'b1', NOT_READY);
    expect(await after()).to.equal('Degraded HostDown');
    expect(health().problems[0].message).to.equal('w2: its host b1 has been NotReady since 2026-03-04 14:02 UTC');
    infra.edit('nodes', 'a1', NOT_READY);
    await after();
    expect(health()).to.deep.include({ nodes: { ready: 0, total: 2 }, hosts: 0 });
  });

  it("counts a dead host's time from the host's own record, so that a restart ends no alert", async () => {
    const { infra, clock, start, after, longest } = await setUp(undefined, { start: false });
    const conditions = [{ type: 'Ready', status: 'Unknown', lastTransitionTime: new Date(EPOCH).toISOString() }];
    infra.edit('nodes', 'b1', { status: { conditions } });
    await clock.tick(3_600_000);
    await start();
    await after();
    expect(longest()).to.be.closeTo(3602, 1);
  });

  for (const [what, vm, vmi, wanted] of [
    [
      'should run, and reads Stopped between two starts',
      { status: { printableStatus: 'Stopped' } },
      null,
      'Degraded VMDown',
    ],
    ['is halted', { spec: { runStrategy: 'Halted' } }, null, 'Healthy'],
    ['is not running, by the older field', { spec: { runStrategy: null, running: false } }, null, 'Healthy'],
    [
      'was stopped by hand',
      { spec: { runStrategy: 'Manual' }, status: { printableStatus: 'Stopped' } },
      null,
      'Healthy',
    ],
    [
      'is run by hand, and crashed',
      { spec: { runStrategy: 'Manual' }, status: { printableStatus: 'Stopped' } },
      { phase: 'Failed' },
      'Degraded VMDown',
    ],
    ['is being deleted', { metadata: { deletionTimestamp: '2026-01-01T00:00:00Z' } }, UNREADY, 'Healthy'],
    ['is paused', {}, UNREADY, 'Degraded VMDown'],
    ['reads not Ready as it migrates', {}, { ...UNREADY, migrationState: { targetNode: 'a2' } }, 'Healthy'],
  ] as const) {
    it(`is ${wanted} while a VM ${what}`, async () => {
      const { infra, after } = await setUp();
      infra.edit(VMS, 'w1', vm);
      if (vmi) infra.edit(VMIS, 'w1', { status: vmi });
      else infra.delete(VMIS, 'w1');
      expect(await after()).to.equal(wanted);
    });
  }

  it('gives a new VM and a new Node their time, and no more', async () => {
    const { infra, tenant, after, addVM } = await setUp();
    addVM('unscheduled');
    infra.put(VMIS, aVmi({ name: 'silent', host: 'a2', labels }));
    tenant.put('nodes', aNode({ name: 'lost', taints: [TAINT] }));
    expect(await after(118_000)).to.equal('Healthy');
    expect(await after(4000)).to.equal('Degraded NodeUninitialized');
    expect(await after(776_000)).to.equal('Degraded NodeUninitialized');
    expect(await after(4000)).to.equal('Degraded NodeMissing NodeUninitialized VMDown');
  });

  it("counts a problem's age for each worker, so that restarts in a row do not add up", async () => {
    const { infra, tenant, after, longest } = await setUp();
    infra.delete(VMIS, 'w1');
    await after(200_000);
    infra.put(VMIS, aVmi({ name: 'w1', host: 'a1', labels }));
    tenant.edit('nodes', 'w1', NOT_READY);
    expect(await after(200_000)).to.equal('Degraded NodeNotReady');
    expect(longest()).to.be.closeTo(400, 1);
    tenant.edit('nodes', 'w1', { status: aNode().status });
    infra.delete(VMIS, 'w2');
    expect(await after(300_000)).to.equal('Degraded VMDown');
    expect(longest()).to.be.closeTo(300, 1);
  });

  const onlyOn = (key: string, value: string) => ({ nodeSelector: { [key]: value } });
  for (const [what, hosts, spec, wanted] of [
    ['one worker', ['a1'], {}, 'Healthy'],
    ['all workers on one host', ['a1', 'a1', 'a1'], {}, 'AtRisk SingleHost'],
    ['all in one zone of two', ['a1', 'a2'], {}, 'AtRisk SingleZone'],
    ['all in the only zone that they may be in', ['a1', 'a2'], onlyOn(ZONE, 'a'), 'Healthy'],
    ['a VM that fits only its host', ['a1'], onlyOn('name', 'a1'), 'AtRisk VMPinned'],
  ] as const) {
    it(`is ${wanted} with ${what}`, async () =>
      expect(await (await setUp([...hosts], { spec })).after()).to.equal(wanted));
  }

  it("takes a launcher Pod's word for where its VM can go, and sees that another zone has closed", async () => {
    const { infra, after } = await setUp(['a1', 'a2']);
    infra.edit('nodes', 'b1', { spec: { taints: [{ key: 'gpu', effect: 'NoSchedule' }] } });
    expect(await after(31_000)).to.equal('Healthy');
    const own = { 'kubevirt.io': 'virt-launcher', 'kubevirt.io/created-by': infra.get(VMIS, 'w1').metadata.uid };
    infra.put('pods', { metadata: { name: 'p', labels: own }, spec: { nodeName: 'a1', ...onlyOn('name', 'a1') } });
    expect(await after(31_000)).to.equal('AtRisk VMPinned');
  });

  for (const [whose, spec, wanted] of [
    ["its last migration's", {}, 'Healthy'],
    ['its own', onlyOn('name', 'a1'), 'AtRisk VMPinned'],
  ] as const) {
    it(`is ${wanted} with a VM that was migrated by a selector of one host, which is ${whose}`, async () => {
      const { infra, after } = await setUp(['a1'], { spec });
      const own = {
        'kubevirt.io': 'virt-launcher',
        'kubevirt.io/created-by': infra.get(VMIS, 'w1').metadata.uid,
        'kubevirt.io/migrationJobUID': 'm',
      };
      infra.put('pods', { metadata: { name: 'p', labels: own }, spec: { nodeName: 'a1', ...onlyOn('name', 'a1') } });
      expect(await after(31_000)).to.equal(wanted);
    });
  }

  it('is AtRisk with a VM that must migrate and cannot', async () => {
    const { infra, after } = await setUp(['a1'], { spec: { evictionStrategy: 'LiveMigrate' } });
    infra.edit(VMIS, 'w1', { status: { conditions: [{ type: 'LiveMigratable', status: 'False' }] } });
    expect(await after()).to.equal('AtRisk VMPinned');
  });

  it('is AtRisk with a Node left cordoned, but not while its host is being drained', async () => {
    const { infra, tenant, after, health } = await setUp();
    infra.edit('nodes', 'a1', { spec: { unschedulable: true } });
    tenant.edit('nodes', 'w1', { spec: { unschedulable: true } });
    expect(await after()).to.equal('Healthy');
    infra.edit('nodes', 'a1', { spec: { unschedulable: null } });
    expect(await after()).to.equal('AtRisk NodeCordoned');
    expect(health().problems[0].fix).to.match(/kubectl uncordon w1$/);
  });

  it('is Unknown while the tenant refuses us, and Degraded if the infra cluster shows that', async () => {
    const { infra, tenant, after, health, start } = await setUp(undefined, { start: false });
    tenant.intercept = refuse(403);
    await start();
    expect(await after()).to.equal('Unknown TenantRefuses');
    expect(health()).not.to.have.property('nodes');
    infra.edit('nodes', 'b1', NOT_READY);
    expect(await after()).to.equal('Degraded HostDown TenantRefuses');
  });

  it('is Unknown while nobody can take the Lease, and not while another holds it', async () => {
    const { tenant, after, start } = await setUp(undefined, { leading: false, start: false });
    const name = 'cloud-controller-manager';
    const { spec } = tenant.get('leases', name);
    tenant.delete('leases', name);
    tenant.put('leases', { metadata: { name, namespace: 'kube-system' }, spec });
    await start();
    tenant.intercept = refuse(422, /PUT.*leases/);
    expect(await after(60_000)).to.equal('Healthy');
    tenant.edit('leases', name, { spec: { holderIdentity: '' } });
    expect(await after(5000)).to.equal('Unknown NoLeader');
    tenant.intercept = () => undefined;
    expect(await after(5000)).to.equal('Healthy');
  });

  it('is Unknown, and not Healthy, without the right to list Pods', async () => {
    const { tenant, after, start } = await setUp(undefined, { start: false });
    tenant.intercept = refuse(403, /GET.*\/pods/);
    await start();
    expect(await after()).to.equal('Unknown StrandingUnknown');
  });

  it('names the VM to move back, also once the stranded Pod is Pending', async () => {
    const { infra, tenant, after, health } = await setUp(['b1', 'a1']);
    const pod = { metadata: { name: 'db', namespace: 'default' }, spec: onlyOn(ZONE, 'a') };
    tenant.put('pods', mergePatch(pod, { spec: { nodeName: 'w2' } }));
    infra.put('nodes', aNode({ name: 'c1', labels: { [ZONE]: 'c' } }));
    expect(await after()).to.equal('Healthy');
    infra.edit(VMIS, 'w2', { status: { nodeName: 'c1', migrationState: { sourceNode: 'a1', completed: true } } });
    for (const message of [
      'Pod default/db: stranded on w2, for lack of zone a',
      'Pod default/db: stranded, for lack of zone a',
    ]) {
      expect(await after()).to.equal('Degraded WorkloadsStranded');
      expect(health().problems[0].message).to.equal(message);
      expect(health().problems[0].fix).to.match(
        /virtctl -n ns migrate w2 --addedNodeSelector topology.kubernetes.io\/zone=a$/,
      );
      tenant.edit('pods', 'db', { spec: { nodeName: null } });
    }
    tenant.edit('pods', 'db', { spec: onlyOn(ZONE, '$(reboot)') });
    await after();
    expect(health().problems[0].fix).to.include('move the VM').and.not.include('reboot');
  });

  it('is Degraded by a Service that stays without an address, or leads nowhere', async () => {
    const { infra, tenant, after } = await setUp(['a1']);
    const spec = { type: 'LoadBalancer', ports: [{ port: 80, nodePort: 30_080 }] };
    const name = loadBalancerName(
      tenant.put('services', { metadata: { name: 'web', namespace: 'default' }, spec }).metadata,
    );
    await after();
    infra.edit('services', name, { metadata: { creationTimestamp: new Date(EPOCH).toISOString() } });
    expect(await after(100_000)).to.equal('Healthy');
    expect(await after(20_000)).to.equal('Degraded LoadBalancerPending');
    infra.edit('services', name, { status: { loadBalancer: { ingress: [{ ip: '192.0.2.1' }] } } });
    expect(await after()).to.equal('Healthy');
    infra.edit(VMS, 'w1', { spec: { runStrategy: 'Halted' } });
    infra.delete(VMIS, 'w1');
    expect(await after()).to.equal('Degraded ServiceUnreachable');
  });
});

describe('the health function', () => {
  const problem = (more: Partial<Problem>): Problem => ({
    health: 'AtRisk',
    reason: 'R',
    subject: 's',
    message: 'm',
    fix: 'f',
    ...more,
  });

  it('gives the worst problem first, whatever their order', () => {
    const all = (['AtRisk', 'Unknown', 'Degraded'] as const).map((health) => problem({ health, reason: health }));
    expect(healthOf(all)).to.eql(healthOf(all.toReversed()));
    expect([3, 2, 1, 0].map((count) => healthOf(all.slice(0, count)).health)).to.eql([
      'Degraded',
      'Unknown',
      'AtRisk',
      'Healthy',
    ]);
  });

  it("keeps a tenant's text printable and bounded", () => {
    const message = `\u001b[2J\n${'😀'.repeat(5000)}`;
    const { problems } = healthOf([...Array(1000).keys()].map((n) => problem({ subject: `s${n}`, message })));
    expect(problems).to.have.length(5);
    expect(problems[4].message).to.match(/^\\u001b\[2J\\u000a.*\(and 995 more\)$/);
    for (const each of problems)
      expect(each.message)
        .to.have.length.below(450)
        .and.not.match(/\p{Cs}/u);
  });
});

describe('the health monitor', () => {
  it('asks only the source that changed, and once for a burst', async () => {
    const { clock, signal } = testContext();
    const asked = [0, 0];
    const sources = asked.map((_, index) => ({ changes: new Subject<void>(), problems: () => (asked[index]++, []) }));
    new HealthMonitor(clock).follow(sources, signal);
    await clock.tick(1000);
    for (let n = 0; n < 100; n++) sources[0].changes.next();
    await clock.tick(20_000);
    expect(asked).to.eql([2, 1]);
  });
});
