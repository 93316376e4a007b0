import { expect } from 'chai';
import { readBudget } from '../../../../ccm/scheduling/disruption-budget.ts';
import { Effort } from '../../../../ccm/scheduling/effort.ts';
import { impactOn } from '../../../../ccm/scheduling/impact/impact.ts';
import type { Protection } from '../../../../ccm/scheduling/impact/scene.ts';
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
import type { PlacedMachine } from '../../../../providers/placement.ts';
import { ZONE } from '../../support/builders.ts';
import { requires } from '../controllers/zones/builders.ts';

const ALL: Protection = { holdsZone: true, drainsNode: true, external: 'stops' };

interface Given {
  hosts?: string[];
  /** The host of w1, w2 and so on. A host's name begins with its zone. */
  vms?: string[];
  eviction?: PlacedMachine['eviction'];
  /** The Node of each replica. */
  replicas?: string[];
  spec?: object;
  allowed?: number;
}

/** Drains a1. */
function drain(given: Given, protection?: Protection) {
  const {
    hosts = ['a1', 'a2', 'b1'],
    vms = ['a1', 'b1'],
    eviction = 'migrate',
    replicas = ['w1'],
    spec,
    allowed,
  } = given;
  const [shapes, effort] = [new Shapes(), new Effort()];
  const named = (name: string) => ({ name, namespace: 'shop', uid: name, resourceVersion: '1' });
  const on = (host: string, name = host) => ({ name, labels: { [ZONE]: host[0] }, taints: [] });
  const pods = replicas.map((nodeName, i) => ({
    metadata: {
      ...named(`web-${i}`),
      ownerReferences: [{ apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'web', uid: 'web', controller: true }],
    },
    spec: { nodeName, ...spec },
    status: { conditions: [{ type: 'Ready', status: 'True' }] },
  }));
  const budget = { metadata: named('web'), spec: { selector: {} }, status: { disruptionsAllowed: allowed } };
  const contents = {
    pods: indexed(
      pods.map((pod) => readPod(pod, shapes)),
      POD_INDEXES,
    ),
    volumes: indexed([], VOLUME_INDEXES),
    budgets: indexed(allowed === undefined ? [] : [readBudget(budget)], BUDGET_INDEXES),
  };
  const common = { namespace: 'infra', labels: {}, eviction, migratable: true, restarts: true, cpuOf: () => ({}) };
  const machines = vms.map((host, i) => ({
    ...common,
    name: `w${i + 1}`,
    host,
    migration: { spec: {} },
    restart: { spec: {} },
  }));
  const scene = {
    workloads: new Workloads(contents, effort),
    layout: new Layout(
      machines.map(({ host, name }) => on(host, name)),
      effort,
    ),
    isHostLabel: (key: string) => key === ZONE,
    guests: machines.map((machine) => ({
      node: machine.name,
      machine,
      protection,
      placeOn: ({ name }) => on(name, machine.name),
    })),
    machines,
    hosts: hosts.map((name) => ({ ...on(name), cordoned: false, open: true })),
    neighbours: {},
    zones: new Map(machines.map(({ name, host }) => [name, host[0]])),
  };
  const [
    {
      verdict,
      vms: [vm],
      harms,
    },
  ] = impactOn(scene, { hosts: ['a1'] }, []).hosts;
  return { verdict, vm, harms: harms.map(({ harm }) => harm) };
}

describe('the impact of a protected drain', () => {
  const tied = { spec: requires('a') };

  it('lets a VM that is not tied go anywhere', () => {
    expect(drain({}, ALL).vm).to.deep.include({ onDrain: 'migrates', hosts: ['a2', 'b1'] });
  });

  it('migrates a tied VM only to where nothing is stranded', () => {
    const { verdict, vm } = drain(tied, ALL);
    expect([verdict, vm.hosts, vm.waitsForDeadline]).to.eql(['none', ['a2'], false]);
    expect(drain(tied, { ...ALL, holdsZone: false }).harms).to.eql(['Pod stranded']);
  });

  it('holds a tied VM that has no such host, and reports what the deadline then does', () => {
    const { verdict, vm, harms } = drain({ ...tied, hosts: ['a1', 'b1'] }, ALL);
    expect([verdict, vm.waitsForDeadline, harms]).to.eql(['possible', true, ['Pod stranded']]);
  });

  it('drains the Node of a VM that stops', () => {
    expect(drain({ eviction: 'stop' }).harms).to.eql(['goes down']);
    const { verdict, vm } = drain({ eviction: 'stop' }, ALL);
    expect([verdict, vm.onDrain]).to.eql(['none', 'waits']);
  });

  it('drains Nodes in turns, so that each can take the Pods of the other', () => {
    const both: Given = { eviction: 'external', vms: ['a1', 'a1'], replicas: ['w1', 'w2'], allowed: 1 };
    expect(drain(both).harms).to.eql(['goes down', 'blocks the drain']);
    expect(drain(both, ALL).verdict).to.equal('none');
  });

  it('reports the outage that the deadline forces past a budget', () => {
    expect(drain({ eviction: 'stop', allowed: 0 }, ALL).harms).to.eql(['goes down', 'blocks the drain']);
  });

  it('only prefers the zone for a restart', () => {
    const { verdict, harms } = drain({ ...tied, eviction: 'stop', replicas: [''], vms: ['a1', 'b1'] }, ALL);
    expect([verdict, harms]).to.eql(['unlikely', ['Pod stranded']]);
  });

  it('judges only what it is told that the platform does', () => {
    const given: Given = { ...tied, eviction: 'external' };
    expect(drain(given, { ...ALL, external: 'migrates' })).to.deep.include({ verdict: 'none' });
    expect(drain(given, ALL).vm).to.include({ onDrain: 'waits', mayMigrate: false });
    expect(drain(given, ALL).harms).to.include('goes down');
    expect(drain(given).vm).to.include({ mayMigrate: true });
  });
});
