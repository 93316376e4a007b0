import { expect } from 'chai';
import { OUT_OF_SERVICE_TAINT } from '../../../../ccm/state/tenant-node.ts';
import { Dice } from '../../../../hack/soak/dice.ts';
import { aLauncher, aNode, aVmi, CLUSTER, refuse } from '../../support/builders.ts';
import { virtualTenant } from '../../support/tenant.ts';

const [VMS, VMIS] = ['virtualmachines', 'virtualmachineinstances'];
const HOSTS = ['h1', 'h2', 'h3'];
const [STEP, MINUTE] = [30_000, 60_000];
const FENCE = { key: OUT_OF_SERVICE_TAINT, effect: 'NoExecute' };
const SEEDS = Number(process.env.SEEDS ?? 10);

interface Guest {
  uid: string;
  host: string;
}

/** One VM on three hosts. `guests` is the truth, which the API servers show only as far as the faults let them. */
function estate(dice: Dice) {
  const readsPods = !dice.oneIn(4);
  // While it is down, a host that is cut off goes on reading Ready.
  const hasNodeController = dice.oneIn(2);
  const create = () => {
    const config = { lifecycle: { outOfServiceAfter: '1m' }, loadBalancer: { enabled: false } };
    const made = virtualTenant(config, { flags: ['--cluster-name=blue', '--controllers=cloud-node-lifecycle'] });
    if (!readsPods) made.infra.intercept = refuse(403, /\/pods/);
    return made;
  };
  let t = create();
  let guests: Guest[] = [];
  let boots = 0;
  const cutOff = new Set<string>();
  const now = () => new Date(t.infra.serverTime()).toISOString();
  const vmi = () => t.infra.get(VMIS, 'w1');
  const podOf = ({ uid, host }: Guest) => `${uid}-${host}`;
  const current = () => guests.find(({ uid }) => uid === vmi()?.metadata.uid);
  const isTainted = () => t.tenant.get('nodes', 'w1').spec.taints?.some(({ key }) => key === FENCE.key) === true;
  const ready = (condition) => ({ conditions: [{ type: 'Ready', ...condition }] });
  const touchVm = () => t.infra.edit(VMS, 'w1', { status: { changedAt: now() } });
  const setPhase = (phase: string) => [t.infra.edit(VMIS, 'w1', { status: { phase } }), touchVm()];
  const removeVmi = () => [t.infra.delete(VMIS, 'w1'), touchVm()];
  const openHosts = () => HOSTS.filter((host) => !cutOff.has(host));
  const launch = (guest: Guest) => {
    guests.push(guest);
    t.infra.put('pods', aLauncher(vmi(), { name: podOf(guest) }));
  };
  const end = (guest: Guest, phase: string) => {
    guests = guests.filter((other) => other !== guest);
    if (t.infra.get('pods', podOf(guest))) t.infra.edit('pods', podOf(guest), { status: { phase } });
  };
  /** The worst case: only a guest that KubeVirt knows of reaches the tenant's API server. */
  function report() {
    const guest = vmi()?.status.phase === 'Running' && current();
    const status =
      guest && !cutOff.has(guest.host) ? { status: 'False', lastHeartbeatTime: now() } : { status: 'Unknown' };
    t.tenant.edit('nodes', 'w1', { status: { ...ready(status), nodeInfo: { bootID: `boot-${boots}` } } });
  }
  function heartbeats() {
    for (const host of openHosts()) {
      t.infra.edit('nodes', host, { metadata: { annotations: { 'kubevirt.io/heartbeat': now() } } });
    }
    // A kubelet ends a guest whose Pod is gone. Where Pods cannot be read, virt-handler has to end one with no VMI.
    const isUnwanted = (guest: Guest) => !t.infra.get('pods', podOf(guest)) || (!readsPods && guest !== current());
    for (const guest of guests.filter((each) => !cutOff.has(each.host) && isUnwanted(each))) end(guest, 'Failed');
  }
  const endCurrent = (phase: string) => () => {
    const guest = current();
    if (!guest || cutOff.has(guest.host) || vmi().status.phase !== 'Running') return;
    end(guest, phase);
    setPhase(phase);
  };
  const faults = {
    boot() {
      const host = dice.pick(openHosts());
      if (!host || vmi()?.status.phase === 'Running') return;
      removeVmi();
      const fresh = aVmi({ host });
      t.infra.put(VMIS, { ...fresh, metadata: { name: 'w1', uid: `vmi-${++boots}`, creationTimestamp: now() } });
      launch({ uid: `vmi-${boots}`, host });
    },
    migrate() {
      const [guest, host] = [current(), dice.pick(openHosts())];
      if (!guest || !host || cutOff.has(guest.host) || host === guest.host || vmi().status.phase !== 'Running') return;
      t.infra.edit(VMIS, 'w1', { status: { nodeName: host } });
      launch({ ...guest, host });
      end(guest, 'Succeeded');
    },
    shutDown: endCurrent('Succeeded'),
    crash: endCurrent('Failed'),
    forceDeleteVmi: removeVmi,
    forceDeletePod() {
      const guest = dice.pick(guests);
      if (guest) t.infra.delete('pods', podOf(guest));
      if (guest && guest === current()) setPhase('Failed');
    },
    cutOff() {
      const host = dice.pick(guests)?.host ?? dice.choose(HOSTS);
      cutOff.add(host);
      if (hasNodeController) t.infra.edit('nodes', host, { status: ready({ status: 'Unknown' }) });
    },
    reconnect(host = dice.pick([...cutOff])) {
      if (!host || !cutOff.delete(host)) return;
      const status = hasNodeController ? ready({ status: 'True', lastTransitionTime: now() }) : {};
      t.infra.edit('nodes', host, { spec: { taints: [] }, status });
    },
    fence() {
      const host = dice.pick([...cutOff]);
      if (!host) return;
      if (current()?.host === host) setPhase('Failed');
      for (const guest of guests.filter((each) => each.host === host)) end(guest, 'Failed');
      t.infra.edit('nodes', host, { spec: { taints: [FENCE] } });
    },
    async restartController() {
      t.end.abort();
      const [old, next] = [t, create()];
      for (const side of ['infra', 'tenant'] as const) old[side].backUp(next[side])();
      next.infra.skew = old.infra.serverTime() - next.clock.wall();
      t = next;
      await t.start();
    },
  };

  let taints = 0;
  async function pass(ms: number) {
    for (let left = ms; left > 0; left -= STEP) {
      const before = isTainted();
      report();
      await t.clock.tick(Math.min(left, STEP));
      if (!before && isTainted()) {
        taints++;
        expect(guests, 'guests that ran when the taint was set').to.eql([]);
      }
      const guest = current();
      if (guest && !cutOff.has(guest.host) && vmi().status.phase === 'Running') {
        expect(isTainted(), 'the taint, with a guest back').to.equal(false);
      }
      if (left >= STEP) heartbeats();
    }
  }

  return async (steps: string[]) => {
    for (const name of HOSTS) t.infra.put('nodes', aNode({ name }));
    t.infra.put(VMS, { metadata: { name: 'w1', labels: { [CLUSTER]: 'blue' } } });
    t.tenant.put('nodes', aNode({ providerID: 'kubevirt://w1' }));
    faults.boot();
    await t.start();
    try {
      for (let step = 0; step < 25; step++) {
        const [fault, pause] = [
          dice.choose([...Object.keys(faults), 'boot']),
          dice.choose([300, 300, STEP, 3 * MINUTE]),
        ];
        steps.push(`${fault} ${pause}`);
        await faults[fault]();
        await pass(pause);
      }
      steps.push('all is mended');
      for (const host of HOSTS) faults.reconnect(host);
      for (const guest of guests) end(guest, 'Failed');
      removeVmi();
      faults.boot();
      await pass(STEP);
      faults.shutDown();
      await pass(3 * MINUTE);
      expect(isTainted(), 'the taint, once nothing is in doubt').to.equal(true);
      return taints;
    } finally {
      t.end.abort();
    }
  };
}

describe('the out-of-service taint, over sequences of host and VMI faults', () => {
  let taints = 0;
  // Seed 70 cuts a host off just after a heartbeat that coincides with a Pod's deletion.
  const seeds = new Set([70, ...Array(SEEDS).keys()]);
  for (const seed of seeds) {
    it(`is never set while a guest of the VM runs, and is lifted once one is back: seed ${seed}`, async () => {
      const steps = [];
      taints += await estate(new Dice(String(seed)))(steps).catch((error) => {
        throw new Error(`${error.message}, after ${steps.join(', ')}`);
      });
    }).timeout(120_000);
  }

  it('is set amid those faults too, and not only at the end of each run', () => {
    expect(taints).to.be.above(1.5 * seeds.size);
  });
});
