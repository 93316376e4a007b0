import { expect } from 'chai';
import { SHUTDOWN_TAINT } from '../../../../ccm/controllers/lifecycle/plan.ts';
import { ApiError } from '../../../../informers/api/errors.ts';
import { aNode, aVmi } from '../../support/builders.ts';
import { virtualTenant } from '../../support/tenant.ts';

const [VMIS, VMS] = ['virtualmachineinstances', 'virtualmachines'];
const aVm = (metadata = {}) => ({ metadata: { name: 'w1', ...metadata } });

function setUp({ phase = undefined, vm = undefined, node = {}, neighbour = true } = {}) {
  const world = virtualTenant();
  const { infra, tenant } = world;
  tenant.put('nodes', aNode({ ready: false, providerID: 'kubevirt://w1', ...node }));
  tenant.put('nodes', aNode({ name: 'w2' }));
  if (neighbour) infra.put(VMIS, aVmi({ name: 'w2' }));
  if (phase) infra.put(VMIS, aVmi({ phase }));
  if (vm) infra.put(VMS, vm);
  const fate = () => {
    const found = tenant.get('nodes', 'w1');
    return !found ? 'deleted' : found.spec.taints?.some(({ key }) => key === SHUTDOWN_TAINT) ? 'tainted' : 'left alone';
  };
  return { ...world, fate };
}

describe('the lifecycle of a Node', () => {
  const shutDown = [{ key: SHUTDOWN_TAINT, effect: 'NoSchedule' }];
  for (const [situation, given, outcome] of [
    ['its VMI runs', { phase: 'Running' }, 'left alone'],
    ['its VMI is starting', { phase: 'Scheduling' }, 'left alone'],
    ['its VMI has failed', { phase: 'Failed' }, 'tainted'],
    ['its VMI has succeeded', { phase: 'Succeeded' }, 'tainted'],
    ['its VMI is Unknown', { phase: 'Unknown' }, 'left alone'],
    ['its VMI is WaitingForSync', { phase: 'WaitingForSync' }, 'left alone'],
    ['only its VM exists', { vm: aVm() }, 'tainted'],
    ['its VM is being deleted', { vm: aVm({ deletionTimestamp: '2026-01-01T00:00:00Z' }) }, 'deleted'],
    ['neither exists', {}, 'deleted'],
    ['neither exists, and no other Node has a VMI', { neighbour: false }, 'left alone'],
    ['it is Ready again', { node: { ready: true, taints: shutDown } }, 'left alone'],
    ['it has no providerID', { node: { providerID: undefined } }, 'left alone'],
    ["it has another cloud's providerID", { node: { providerID: 'aws:///w1' } }, 'left alone'],
    ['its providerID could name no VMI', { node: { providerID: 'kubevirt://../other/w1' } }, 'left alone'],
    ['it has opted out', { node: { labels: { 'ccm.kubevirt.io/managed': 'false' } } }, 'left alone'],
  ] as const) {
    it(`ends ${outcome} when ${situation}`, async () => {
      const { clock, start, fate } = setUp(given);
      await start();
      await clock.tick(60_000);
      expect(fate()).to.equal(outcome);
    });
  }

  it('starts the grace period afresh if the VM was back in between', async () => {
    const { infra, clock, start, fate } = setUp({ neighbour: false, vm: aVm() });
    await start();
    for (const change of [() => infra.delete(VMS, 'w1'), () => infra.put(VMS, aVm()), () => infra.delete(VMS, 'w1')]) {
      change();
      await clock.tick(9900);
    }
    expect(fate()).to.equal('tainted');
    await clock.tick(200);
    expect(fate()).to.equal('deleted');
  });

  for (const [answer, intercept] of Object.entries({
    'finds the VM that the cache missed': () => aVm(),
    'is refused': () => Promise.reject(new ApiError(401, {})),
    'gets a 404 that names nothing': () => Promise.reject(new ApiError(404, {})),
  })) {
    it(`keeps the Node when the live read ${answer}`, async () => {
      const { infra, clock, start, fate } = setUp();
      infra.intercept = ({ path }) => path.endsWith(`/${VMS}/w1`) && intercept();
      await start();
      await clock.tick(120_000);
      expect(fate()).to.equal('left alone');
    });
  }

  it('keeps a Node that turns Ready during the live read', async () => {
    const { infra, tenant, clock, start, fate } = setUp();
    infra.intercept = ({ path }) =>
      void (path.endsWith(`/${VMS}/w1`) && tenant.edit('nodes', 'w1', { status: aNode().status }));
    await start();
    await clock.tick(60_000);
    expect(fate()).to.equal('left alone');
  });

  it('holds the deletion when the infra kubeconfig comes to name another cluster', async () => {
    const { infra, clock, start, fate, metric } = setUp({ neighbour: false, phase: 'Running', vm: aVm() });
    await start();
    infra.server = 'https://other';
    infra.cutWatches();
    for (const plural of [VMIS, VMS]) infra.delete(plural, 'w1');
    await clock.tick(60_000);
    expect([fate(), await metric('kubevirt_ccm_node_deletions_held')]).to.eql(['left alone', 1]);
  });

  it('lets a held deletion go ahead once another Node has a VMI', async () => {
    const { infra, clock, start, fate, metric, events } = setUp({ neighbour: false });
    await start();
    await clock.tick(60_000);
    expect([await metric('kubevirt_ccm_node_deletions_held'), events().length]).to.eql([1, 1]);
    infra.put(VMIS, aVmi({ name: 'w2' }));
    await clock.tick(13_000);
    expect([fate(), await metric('kubevirt_ccm_node_deletions_total')]).to.eql(['deleted', 1]);
  });
});
