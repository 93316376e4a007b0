import { expect } from 'chai';
import { readBudget } from '../../../../ccm/scheduling/disruption-budget.ts';
import { Effort } from '../../../../ccm/scheduling/effort.ts';
import { endlessDrain } from '../../../../ccm/scheduling/endless-drain.ts';
import { Layout } from '../../../../ccm/scheduling/layout.ts';
import { readPod } from '../../../../ccm/scheduling/pod.ts';
import { Shapes } from '../../../../ccm/scheduling/shapes.ts';
import {
  BUDGET_INDEXES,
  indexed,
  POD_INDEXES,
  VOLUME_INDEXES,
  Workloads,
} from '../../../../ccm/scheduling/workloads.ts';
import { ZONE } from '../../support/builders.ts';
import { requires, spreads } from '../controllers/zones/builders.ts';

/** Drains a1. A Node's name begins with its zone, and `on` has the Node of each replica. */
function judge({ nodes = ['a1', 'b1', 'c1'], on = ['a1', 'b1'], spec = {}, desired = 1, budgets = 1, ...more }) {
  const { ready = true, phase = 'Running', policy, generation = 1, taints = [], known = true } = more;
  const [shapes, effort] = [new Shapes(), new Effort()];
  const named = (name: string) => ({ name, namespace: 'shop', uid: name, resourceVersion: '1' });
  const pods = on.map((nodeName, i) => ({
    metadata: {
      ...named(`web-${i}`),
      labels: { app: 'web' },
      ownerReferences: [{ apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'web', uid: 'web', controller: true }],
    },
    spec: { nodeName, ...spec },
    status: { phase, conditions: [{ type: 'Ready', status: ready ? 'True' : 'False' }] },
  }));
  const currentHealthy = ready ? on.length : 0;
  const disruptionsAllowed = Math.max(0, currentHealthy - desired);
  const all = ['one', 'two'].slice(0, budgets).map((name) => ({
    metadata: { ...named(name), generation },
    spec: { selector: { matchLabels: { app: 'web' } }, unhealthyPodEvictionPolicy: policy },
    status: {
      observedGeneration: 1,
      expectedPods: on.length,
      desiredHealthy: desired,
      currentHealthy,
      disruptionsAllowed,
    },
  }));
  const contents = {
    pods: indexed(
      pods.map((pod) => readPod(pod, shapes)),
      POD_INDEXES,
    ),
    volumes: indexed([], VOLUME_INDEXES),
    budgets: known ? indexed(all.map(readBudget), BUDGET_INDEXES) : undefined,
  };
  const layout = new Layout(
    nodes.map((name) => ({ name, labels: { [ZONE]: name[0] }, taints })),
    effort,
  );
  return endlessDrain({ workloads: new Workloads(contents, effort), layout, isHostLabel: () => true }, 'a1')?.why;
}

describe('a drain of a Node', () => {
  const pinned = { on: ['a1', 'a1'], spec: requires('a') };
  const spread = { on: ['a1', 'a1', 'b1', 'b1', 'c1', 'c1'], spec: spreads('web'), desired: 5 };
  const homeless = 'budget shop/one can never let Pod web-1 go: no other Node takes a successor';

  for (const [what, given, why] of [
    [
      'a budget needs all its Pods',
      { desired: 2 },
      'budget shop/one can never let Pod web-0 go: it needs all of its Pods',
    ],
    ['two budgets select a Pod', { budgets: 2 }, 'budgets shop/one and two both select Pod web-0'],
    ['successors fit no other Node', pinned, homeless],
    ['the cordoned Node holds a spread back', spread, homeless],
  ] as const) {
    it(`never ends if ${what}`, () => expect(judge(given as object)).to.equal(why));
  }

  for (const [what, given] of Object.entries({
    'the budget has one to spare': {},
    'its Pods may yet turn Ready': { ready: false },
    'the budget frees a Pod that is not Ready': { desired: 2, ready: false, policy: 'AlwaysAllow' },
    'the Pod is Pending': { desired: 2, budgets: 2, phase: 'Pending', ready: false },
    'the budget has just been edited': { desired: 2, generation: 2 },
    'the budgets are not known': { desired: 2, known: false },
    'the budget can do without the successors': { ...pinned, desired: 0 },
    'another scheduler places them': { ...pinned, spec: { ...pinned.spec, schedulerName: 'other' } },
    'a Node that fits is only cordoned': {
      ...pinned,
      nodes: ['a1', 'a2'],
      taints: [{ key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' }],
    },
    'the spread has another Node in the zone': { ...spread, nodes: ['a1', 'a2', 'b1', 'c1'] },
    'it is too much to judge': {
      ...pinned,
      on: Array(900).fill('a1'),
      nodes: ['a1', ...Array.from({ length: 900 }, (_, i) => `b${i}`)],
    },
  })) {
    it(`is not called endless if ${what}`, () => expect(judge(given)).to.equal(undefined));
  }
});
