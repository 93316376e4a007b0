import { expect } from 'chai';
import { checkOutOfService } from '../../../../ccm/controllers/lifecycle/out-of-service/doctor.ts';
import {
  LAST_HOST_RECORD,
  LEFT_BEHIND_RECORD,
  OUT_OF_SERVICE_RECORD,
} from '../../../../ccm/controllers/lifecycle/out-of-service/taint.ts';
import { OUT_OF_SERVICE_TAINT } from '../../../../ccm/state/tenant-node.ts';
import { every } from '../../../../informers/clock.ts';
import { aLauncher, aNode, aVmi, CLUSTER, refuse } from '../../support/builders.ts';
import { virtualTenant } from '../../support/tenant.ts';

// A wrong taint corrupts data, so each condition is taken away by itself from a case that does taint.

const [VMS, VMIS] = ['virtualmachines', 'virtualmachineinstances'];
const MINUTE = 60_000;
const THEIRS = { key: OUT_OF_SERVICE_TAINT, value: 'nodeshutdown', effect: 'NoExecute' };

describe('lifecycle.outOfServiceAfter', () => {
  let t: ReturnType<typeof virtualTenant>;
  const create = (outOfServiceAfter = '5m', flags = ['--cluster-name=blue']) =>
    virtualTenant({ lifecycle: { outOfServiceAfter, deletionGracePeriod: '100h' } }, { flags });
  async function setUp(...given: Parameters<typeof create>) {
    t = create(...given);
    for (const name of ['metal-1', 'metal-2']) t.infra.put('nodes', aNode({ name }));
    t.infra.put(VMS, { metadata: { name: 'w1', labels: { [CLUSTER]: 'blue' } } });
    t.infra.put(VMIS, aVmi({ host: 'metal-1' }));
    t.tenant.put('nodes', aNode({ providerID: 'kubevirt://w1' }));
    kubelet({ status: 'True' }, 'boot-1');
    silent.clear();
    await start();
  }
  /** Hosts that send no heartbeat. */
  const silent = new Set<string>();
  function start() {
    const beat = () => {
      for (const name of ['metal-1', 'metal-2'].filter((each) => !silent.has(each) && t.infra.get('nodes', each))) {
        t.infra.edit('nodes', name, { metadata: { annotations: { 'kubevirt.io/heartbeat': now() } } });
      }
    };
    beat();
    every(t.clock, MINUTE, t.signal, beat);
    return t.start();
  }
  /** A new process, which finds the servers as they are after `meanwhile`. */
  async function restart(meanwhile = () => undefined, ...given: Parameters<typeof create>) {
    t.end.abort();
    meanwhile();
    const [old, next] = [t, create(...given)];
    for (const side of ['infra', 'tenant'] as const) old[side].backUp(next[side])();
    next.infra.skew = old.infra.serverTime() - next.clock.wall();
    t = next;
    await start();
  }
  afterEach(() => t.end.abort());

  const node = () => t.tenant.get('nodes', 'w1');
  const taints = () => node().spec.taints?.filter(({ key }) => key === OUT_OF_SERVICE_TAINT) ?? [];
  const records = () => [LAST_HOST_RECORD, OUT_OF_SERVICE_RECORD].filter((key) => key in node().metadata.annotations);
  const now = () => new Date(t.infra.serverTime()).toISOString();
  const ready = (condition) => ({ conditions: [{ type: 'Ready', ...condition }] });
  const kubelet = (condition, bootID?: string) =>
    t.tenant.edit('nodes', 'w1', { status: { ...ready(condition), ...(bootID && { nodeInfo: { bootID } }) } });
  const host = (condition, name = 'metal-1') => t.infra.edit('nodes', name, { status: ready(condition) });
  const vmi = (status) => t.infra.edit(VMIS, 'w1', { status });
  function newVmi(status) {
    t.infra.delete(VMIS, 'w1');
    t.infra.put(VMIS, { metadata: { name: 'w1', creationTimestamp: now() }, status });
  }
  function stop() {
    vmi({ phase: 'Succeeded' });
    t.infra.delete(VMIS, 'w1');
    kubelet({ status: 'Unknown', lastHeartbeatTime: now() });
  }
  async function taintedAfter(minutes: number) {
    await t.clock.tick(minutes * MINUTE);
    return taints().length > 0;
  }
  const held = () => t.events().findLast(({ reason }) => reason === 'OutOfServiceHeld')?.message;

  it('taints a NotReady Node once its VM has been down that long, and then asks nothing', async () => {
    await setUp();
    await t.clock.tick(10 * MINUTE);
    stop();
    expect([await taintedAfter(4.9), await taintedAfter(0.2)]).to.eql([false, true]);
    expect(taints()[0]).to.include(THEIRS);
    expect(records()).to.eql([OUT_OF_SERVICE_RECORD]);
    expect(await t.metric('kubevirt_ccm_out_of_service_taints_total')).to.equal(1);
    const calls = () => [...t.infra.calls, ...t.tenant.calls].filter(({ path }) => !path.includes('?')).length;
    const before = calls();
    expect([await taintedAfter(10), calls()]).to.eql([true, before]);
  });

  for (const [what, act] of Object.entries({
    'has failed on a Ready host': () => vmi({ phase: 'Failed' }),
    'has a new VMI that finds no host': () => newVmi({ phase: 'Scheduling' }),
  })) {
    it(`taints when the VM ${what}`, async () => {
      await setUp();
      act();
      kubelet({ status: 'Unknown' });
      expect(await taintedAfter(6)).to.equal(true);
    });
  }

  describe('sets no taint when', () => {
    const label = (value) => t.infra.edit(VMS, 'w1', { metadata: { labels: { [CLUSTER]: value } } });
    const CASES = {
      'the Node is Ready': () => kubelet({ status: 'True' }),
      'the Node has opted out': () =>
        t.tenant.edit('nodes', 'w1', { metadata: { labels: { 'ccm.kubevirt.io/managed': 'false' } } }),
    };
    /** Each of these must stop the taint whether the caches show it, or only a live read does. */
    const ON_INFRA = {
      'there is no VM, as in a wrong namespace': () => t.infra.delete(VMS, 'w1'),
      'the VM is being deleted': () => t.infra.edit(VMS, 'w1', { metadata: { deletionTimestamp: now() } }),
      'the VM has no cluster label': () => label(null),
      "the VM is another cluster's": () => label('green'),
      'a VMI runs': () => newVmi({ phase: 'Running', nodeName: 'metal-2' }),
      'a VMI is placed': () => newVmi({ phase: 'Scheduled', nodeName: 'metal-2' }),
      "a VMI's phase is unknown": () => newVmi({ phase: 'Unknown', nodeName: 'metal-2' }),
      'the host is NotReady': () => host({ status: 'Unknown' }),
      'the host says Ready, and has long sent no heartbeat': () => {
        silent.add('metal-1');
        t.infra.edit('nodes', 'metal-1', {
          metadata: { annotations: { 'kubevirt.io/heartbeat': '2001-01-01T00:00:00Z' } },
        });
      },
      'the host has been deleted': () => t.infra.delete('nodes', 'metal-1'),
      'the host may not be read': () => (t.infra.intercept = refuse(403, /nodes\/metal-1/)),
      'a later VMI has failed on a silent host': () => {
        newVmi({ phase: 'Failed', nodeName: 'metal-2' });
        host({ status: 'Unknown' }, 'metal-2');
      },
    };
    for (const [what, act] of Object.entries({ ...CASES, ...ON_INFRA })) {
      it(what, async () => {
        await setUp();
        stop();
        await t.clock.tick(MINUTE);
        act();
        expect(await taintedAfter(10)).to.equal(false);
      });
    }
    for (const [what, act] of Object.entries(ON_INFRA)) {
      it(`${what}, unknown to the caches`, async () => {
        await setUp();
        stop();
        await t.clock.tick(4.9 * MINUTE);
        t.infra.watches = [];
        act();
        expect(await taintedAfter(0.3)).to.equal(false);
      });
    }

    for (const [what, ...given] of [
      ['it is off', '0s'],
      ['there is no --cluster-name', '5m', []],
    ] as const) {
      it(what, async () => {
        await setUp(...given);
        stop();
        expect([await taintedAfter(10), records()]).to.eql([false, []]);
      });
    }

    for (const [side, plural] of [
      ['infra', VMS],
      ['infra', VMIS],
      ['tenant', 'nodes'],
    ] as const) {
      it(`the ${side} cache of ${plural} is stale`, async () => {
        await setUp();
        stop();
        await t.clock.tick(MINUTE);
        t[side].intercept = refuse(503, new RegExp(`/${plural}\\?`));
        t[side].cutWatches(undefined, plural);
        expect(await taintedAfter(10)).to.equal(false);
        t[side].intercept = () => undefined;
        expect(await taintedAfter(1)).to.equal(true);
      });
    }

    it('a whole VMI has come and gone in a gap of the watch', async () => {
      await setUp();
      stop();
      await t.clock.tick(MINUTE);
      const back = t.infra.goAway();
      newVmi({ phase: 'Running', nodeName: 'metal-2' });
      t.infra.edit(VMS, 'w1', { status: { printableStatus: 'Stopped' } });
      t.infra.delete(VMIS, 'w1');
      await t.clock.tick(MINUTE);
      back();
      expect(await taintedAfter(10)).to.equal(false);
      expect(held()).to.include('last host is not known');
    });

    it('a whole VMI has come and gone, unknown to the caches', async () => {
      await setUp();
      stop();
      await t.clock.tick(4.9 * MINUTE);
      t.infra.watches = [];
      t.infra.edit(VMS, 'w1', { status: { printableStatus: 'Stopped' } });
      expect(await taintedAfter(0.3)).to.equal(false);
    });

    it('the kubelet still reports, though as not Ready, until it falls silent', async () => {
      await setUp();
      stop();
      kubelet({ status: 'False' });
      expect(await taintedAfter(10)).to.equal(false);
      expect(held()).to.include('kubelet still reports');
      kubelet({ status: 'Unknown' });
      expect(await taintedAfter(0.1)).to.equal(true);
    });

    it('a VMI that waited for a host gets one, unknown to the caches', async () => {
      await setUp();
      stop();
      newVmi({ phase: 'Scheduling' });
      await t.clock.tick(4.9 * MINUTE);
      t.infra.watches = [];
      vmi({ phase: 'Scheduled', nodeName: 'metal-2' });
      expect(await taintedAfter(0.3)).to.equal(false);
    });

    it('someone else has set one', async () => {
      await setUp();
      stop();
      t.tenant.edit('nodes', 'w1', { spec: { taints: [THEIRS] } });
      await t.clock.tick(10 * MINUTE);
      expect([taints(), records()]).to.eql([[THEIRS], []]);
    });

    it('the kubelet reports during the live reads', async () => {
      await setUp();
      stop();
      t.infra.intercept = ({ path }) => void (path.endsWith('/w1') && kubelet({ status: 'True' }));
      expect(await taintedAfter(10)).to.equal(false);
    });
  });

  it('says so when it may not read hosts, asks once a minute, and taints once it may', async () => {
    await setUp();
    stop();
    await t.clock.tick(4.9 * MINUTE);
    t.infra.intercept = refuse(403, /nodes\/metal-1/);
    const before = t.infra.calls.length;
    expect(await taintedAfter(10)).to.equal(false);
    expect(held()).to.include('may not read its last host').and.not.include('metal-1');
    expect(await t.metric('kubevirt_ccm_out_of_service_held')).to.equal(1);
    expect(t.infra.calls.slice(before).filter(({ path }) => path.includes('metal-1'))).to.have.length(10);
    expect(t.warnings().filter(({ message }) => message.startsWith('No permission'))).to.have.length(1);
    t.infra.intercept = () => undefined;
    expect(await taintedAfter(1.1)).to.equal(true);
  });

  describe('with a host that is cut off', () => {
    beforeEach(async () => {
      await setUp();
      host({ status: 'Unknown' });
      kubelet({ status: 'Unknown' });
    });

    it('waits, and says so without naming it, until the host is marked as out of service', async () => {
      vmi({ phase: 'Failed' });
      newVmi({ phase: 'Scheduling' });
      expect(await taintedAfter(30)).to.equal(false);
      expect(held()).to.include('may only be cut off');
      expect(JSON.stringify([node(), held()])).not.to.include('metal-1');
      expect(await t.metric('kubevirt_ccm_out_of_service_held')).to.equal(1);
      t.infra.edit('nodes', 'metal-1', { spec: { taints: [THEIRS] } });
      expect(await taintedAfter(0.5)).to.equal(true);
      expect(await t.metric('kubevirt_ccm_out_of_service_held')).to.equal(0);
    });

    it('gives a host that comes back the time to end the guest', async () => {
      vmi({ phase: 'Failed' });
      await t.clock.tick(10 * MINUTE);
      host({ status: 'True', lastTransitionTime: now() });
      expect([await taintedAfter(4.9), await taintedAfter(0.5)]).to.eql([false, true]);
    });

    it('is not misled by a later VMI that fails to start on a good host', async () => {
      vmi({ phase: 'Failed' });
      newVmi({ phase: 'Scheduled', nodeName: 'metal-2' });
      vmi({ phase: 'Failed', phaseTransitionTimestamps: [{ phase: 'Scheduled' }, { phase: 'Failed' }] });
      expect(await taintedAfter(10)).to.equal(false);
      await restart(() => void t.infra.edit(VMS, 'w1', { status: { printableStatus: 'CrashLoopBackOff' } }));
      expect(await taintedAfter(10)).to.equal(false);
    });

    it("counts a migration's target", async () => {
      vmi({ nodeName: 'metal-2', migrationState: { targetNode: 'metal-1' } });
      vmi({ phase: 'Failed', migrationState: { failed: true } });
      expect(await taintedAfter(10)).to.equal(false);
    });

    it('is not misled by a successor that has run elsewhere, even across a restart of the controller', async () => {
      vmi({ phase: 'Failed' });
      newVmi({ phase: 'Running', nodeName: 'metal-2' });
      await t.clock.tick(300);
      await restart();
      vmi({ phase: 'Failed' });
      expect(await taintedAfter(30)).to.equal(false);
      expect(JSON.stringify(node())).not.to.include('metal-1');
      t.infra.edit('nodes', 'metal-1', { spec: { taints: [THEIRS] } });
      expect(await taintedAfter(0.5)).to.equal(true);
      expect(node().metadata.annotations).not.to.have.property(LEFT_BEHIND_RECORD);
    });

    it('forgets it once it is accounted for while the VM runs elsewhere, so that it can be removed', async () => {
      newVmi({ phase: 'Running', nodeName: 'metal-2' });
      await t.clock.tick(30 * MINUTE);
      expect(node().metadata.annotations).to.have.property(LEFT_BEHIND_RECORD);
      t.infra.edit('nodes', 'metal-1', { spec: { taints: [THEIRS] } });
      await t.clock.tick(2 * MINUTE);
      expect(node().metadata.annotations).not.to.have.property(LEFT_BEHIND_RECORD);
      t.infra.delete('nodes', 'metal-1');
      stop();
      expect(await taintedAfter(6)).to.equal(true);
    });
  });

  it('waits for a heartbeat from after a guest was lost sight of, though the host says Ready', async () => {
    await setUp('1m');
    await t.clock.tick(10_000);
    silent.add('metal-1');
    t.infra.delete(VMIS, 'w1');
    kubelet({ status: 'Unknown' });
    expect(await taintedAfter(5)).to.equal(false);
    host({ status: 'True', lastHeartbeatTime: now() });
    expect(await taintedAfter(0.5)).to.equal(true);
  });

  describe('with a launcher Pod that outlives its VMI', () => {
    beforeEach(async () => {
      await setUp();
      t.infra.put('pods', aLauncher(t.infra.get(VMIS, 'w1')));
      t.infra.delete(VMIS, 'w1');
      kubelet({ status: 'Unknown' });
      expect(await taintedAfter(30)).to.equal(false);
      expect(held()).to.include('launcher Pod of the VM has not ended');
    });

    it('waits until it has ended', async () => {
      t.infra.edit('pods', 'virt-launcher-w1', { status: { phase: 'Failed' } });
      expect(await taintedAfter(0.5)).to.equal(true);
    });

    it('waits afresh if it is deleted by force', async () => {
      t.infra.delete('pods', 'virt-launcher-w1');
      expect([await taintedAfter(4.9), await taintedAfter(0.5)]).to.eql([false, true]);
    });

    it('waits while Pods cannot be followed, and goes by the host where they may not be', async () => {
      t.infra.intercept = refuse(503, /\/pods/);
      t.infra.cutWatches(undefined, 'pods');
      expect(await taintedAfter(10)).to.equal(false);
      t.infra.intercept = refuse(403, /\/pods/);
      expect(await taintedAfter(1)).to.equal(true);
    });
  });

  for (const [gitVersion, promise] of [
    ['v1.25.16', 'before 1.26 does not free'],
    ['v1.26.0+k3s1', 'and Kubernetes frees'],
    ['unheard of', 'From version 1.26'],
  ]) {
    it(`says what a tenant of version ${gitVersion} makes of the taint`, async () => {
      await setUp();
      t.tenant.intercept = ({ path }) => (path === '/version' ? { gitVersion } : undefined);
      stop();
      expect(await taintedAfter(6)).to.equal(true);
      expect(t.events().find(({ reason }) => reason === 'OutOfService').message).to.include(promise);
      const findings = await checkOutOfService(t.served, t.signal).catch(() => []);
      expect(findings.map(({ status }) => status)).to.eql(gitVersion.startsWith('v1.25') ? ['warn'] : []);
    });
  }

  describe('after a restart of the controller', () => {
    beforeEach(async () => {
      await setUp();
      stop();
      await t.clock.tick(MINUTE);
      t.infra.edit(VMS, 'w1', { status: { printableStatus: 'Stopped' } });
      await t.clock.tick(2 * MINUTE);
    });
    const setRecord = (value: string) =>
      void t.tenant.edit('nodes', 'w1', { metadata: { annotations: { [LAST_HOST_RECORD]: value } } });
    const record = () => node().metadata.annotations[LAST_HOST_RECORD];

    it('still knows the last host, and since when', async () => {
      await restart();
      expect([await taintedAfter(1.9), await taintedAfter(0.2)]).to.eql([false, true]);
    });

    it('reads the record that version 0.2.0 sealed', async () => {
      await restart(() => {
        Object.assign(t.infra.get(VMS, 'w1').metadata, { uid: 'vm-uid', resourceVersion: '7' });
        setRecord('tTPopsFtBYeSD-M5qEewlHwnl8_qu2NMb2tTZ1dnfQ0ZbwCBg1dITM2g5P6tsprnUPTlgW-zGPVAp8QvYdU');
      });
      expect(await taintedAfter(0.1)).to.equal(true);
    });

    it('knows it from a VMI that has ended, and counts from now', async () => {
      await restart(() => newVmi({ phase: 'Succeeded', nodeName: 'metal-2' }));
      expect([await taintedAfter(4.9), await taintedAfter(0.2)]).to.eql([false, true]);
    });

    for (const [what, meanwhile] of Object.entries({
      'is plain text': () => setRecord(JSON.stringify({ hosts: ['metal-2'], since: 0 })),
      'is empty': () => setRecord(''),
      'was altered': () => setRecord(`${record().slice(0, 20)}AAAA${record().slice(24)}`),
      'is older than a change to the VM': () => void t.infra.edit(VMS, 'w1', { status: { created: false } }),
      'is older than the VMI': () => newVmi({ phase: 'Pending' }),
      "is another VM's": () => void (t.infra.get(VMS, 'w1').metadata.uid = 'another'),
    })) {
      it(`sets no taint by a record that ${what}`, async () => {
        await restart(meanwhile);
        expect(await taintedAfter(10)).to.equal(false);
        expect(held()).to.include('last host is not known');
      });
    }
  });

  describe('once it has tainted', () => {
    beforeEach(async () => {
      await setUp();
      stop();
      expect(await taintedAfter(6)).to.equal(true);
    });
    function comeBack() {
      newVmi({ phase: 'Running', nodeName: 'metal-2' });
      kubelet({ status: 'False', lastHeartbeatTime: now() }, 'boot-2');
    }

    it('lifts the taint when a new VMI runs and its kubelet reports, Ready or not', async () => {
      newVmi({ phase: 'Running', nodeName: 'metal-2' });
      await restart();
      expect(await taintedAfter(10)).to.equal(true);
      kubelet({ status: 'False', lastHeartbeatTime: now() }, 'boot-2');
      expect([await taintedAfter(0.1), records()]).to.eql([false, []]);
    });

    it('lifts it, and the shutdown taint, from a Node that has opted out since', async () => {
      t.tenant.edit('nodes', 'w1', { metadata: { labels: { 'ccm.kubevirt.io/managed': 'false' } } });
      await t.clock.tick(10 * MINUTE);
      expect(node().spec.taints).to.have.length(2);
      comeBack();
      await t.clock.tick(1000);
      expect([node().spec.taints, records()]).to.eql([[], []]);
    });

    it('leaves no taint of ours on a guest that is back and not Ready', async () => {
      comeBack();
      await t.clock.tick(1000);
      expect(node().spec.taints).to.eql([]);
    });

    it('keeps it while no VMI runs, whatever the Node says', async () => {
      kubelet({ status: 'True', lastHeartbeatTime: now() }, 'boot-2');
      expect(await taintedAfter(10)).to.equal(true);
    });

    it('lifts it when the setting is switched off', async () => {
      await restart(undefined, '0s');
      expect([await taintedAfter(0.1), records()]).to.eql([false, []]);
    });

    it('leaves a taint that someone has set in its place', async () => {
      t.tenant.edit('nodes', 'w1', { spec: { taints: [THEIRS] } });
      await t.clock.tick(10 * MINUTE);
      comeBack();
      await t.clock.tick(MINUTE);
      await restart(undefined, '0s');
      expect([taints(), records()]).to.eql([[THEIRS], []]);
    });

    it('does not fight at full speed with someone who removes it', async () => {
      const remove = () => t.tenant.edit('nodes', 'w1', { spec: { taints: [] } });
      await t.clock.tick(MINUTE);
      remove();
      expect(await taintedAfter(0.1)).to.equal(true);
      remove();
      expect([await taintedAfter(0.5), await taintedAfter(0.5)]).to.eql([false, true]);
    });
  });
});
