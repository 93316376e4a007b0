import type { OnDrain, WholeHost } from '../../../providers/placement.ts';
import { zoneOf } from '../topology.ts';
import { inOrder, listed } from '../wording.ts';
import type { Workloads } from '../workloads.ts';
import { blockedByBudgets } from './blocked.ts';
import { harmsOf, verdictOf, type Harm, type Trouble, type Verdict } from './harm.ts';
import { HostFilter, type Landings } from './landings.ts';
import { boundTo, replicasInWords, whollyOn } from './loss.ts';
import { keysInUse, landingsOf, outcomesOf, type Landing } from './outcomes.ts';
import type { Guest, Scene } from './scene.ts';
import { troublesOf } from './troubles.ts';

export interface VmImpact {
  name: string;
  node: string;
  onDrain: OnDrain;
  /** Where it could run next; `null` stands for hosts with no zone. */
  zones: (string | null)[];
  hosts: string[];
  /** Whether it prefers its zone, and has another host there. */
  staysInZone: boolean;
}

export interface HostImpact {
  name: string;
  zone: string | null;
  verdict: Verdict;
  vms: VmImpact[];
  harms: Harm[];
}

function vmImpact({ machine, node }: Guest, { hosts, staysInZone }: Landings): VmImpact {
  return {
    name: machine.name,
    node,
    onDrain: machine.onDrain === 'migrates' && hosts.length === 0 ? 'blocks' : machine.onDrain,
    zones: [...new Set(hosts.map((host) => zoneOf(host) ?? ''))].sort(inOrder).map((zone) => zone || null),
    hosts: hosts.map(({ name }) => name).sort(inOrder),
    staysInZone,
  };
}

function blockingVm({ machine, node }: Guest): Trouble {
  const subject = { kind: 'VM', namespace: '', name: machine.name };
  const [why, advice] =
    machine.onDrain === 'blocks'
      ? ['it must live-migrate, and cannot', `drain Node ${node}, then restart the VM`]
      : ['it must live-migrate, and no other host fits it', 'uncordon or add a host that fits'];
  return { kind: 'blocks the drain', subject, nodes: [node], why, advice };
}

/** What stops with its VM, since nobody drains the Node first. */
function cutOff(nodes: ReadonlySet<string>, workloads: Workloads): Trouble[] {
  return whollyOn(nodes, workloads).flatMap((last) => {
    const { pods } = last;
    const where = listed(pods.map(({ node }) => node));
    const [why, advice] = [`${replicasInWords(last)} on ${where}`, `drain Node ${where} first`];
    return pods.map(({ workload, name, node }): Trouble => {
      return { kind: 'goes down', subject: workload, pod: name, nodes: [node], why, advice };
    });
  });
}

/** What draining each host would do. */
export class Drains {
  private readonly scene: Scene;
  private readonly hostFilter: HostFilter;
  private readonly keys: string[];

  constructor(scene: Scene) {
    const { workloads, isHostLabel, layout, machines, hosts } = scene;
    this.scene = scene;
    this.hostFilter = new HostFilter(machines, hosts, layout.effort);
    this.keys = keysInUse(workloads, isHostLabel);
  }

  of(host: WholeHost): HostImpact {
    const { scene, keys } = this;
    const zone = zoneOf(host);
    const guests = scene.guests
      .filter(({ machine }) => machine.host === host.name)
      .sort((a, b) => inOrder(a.node, b.node))
      .map((guest) => {
        const landings = this.hostFilter.landings(guest.machine);
        const now = scene.layout.get(guest.node);
        const places = now ? landingsOf(guest, landings, { keys, zone }) : [];
        return { guest, vm: vmImpact(guest, landings), places };
      });
    const vms = guests.map(({ vm }) => vm);
    const nodesOf = (test: (vm: VmImpact) => boolean): Set<string> => new Set(vms.filter(test).map(({ node }) => node));
    const drained = nodesOf(({ onDrain }) => onDrain === 'waits');
    const stopped = nodesOf(({ onDrain }) => onDrain === 'stops');
    const gone = nodesOf(({ onDrain, hosts }) => onDrain !== 'blocks' && hosts.length === 0);
    const comeBack = `make sure that the VM of ${listed(gone)} can start on another host`;
    const troubles = [
      ...guests.flatMap(({ guest, vm }) => (vm.onDrain === 'blocks' ? blockingVm(guest) : [])),
      ...blockedByBudgets(drained, scene),
      ...cutOff(stopped, scene.workloads),
      ...boundTo(gone, scene, 'Nodes that stay down', { volume: comeBack, pod: comeBack }),
    ];

    const before = scene.layout.with(new Map([...gone].map((node) => [node, undefined])));
    const harmful = new Set<Landing>();
    for (const outcome of outcomesOf(guests.map(({ places }) => places).filter(({ length }) => length > 0))) {
      const unlikely = outcome.some((landing) => landing.unlikely);
      for (const trouble of troublesOf(outcome, { scene, before, drained })) {
        troubles.push({ ...trouble, unlikely });
        for (const landing of outcome) if (trouble.nodes.includes(landing.place.name)) harmful.add(landing);
      }
    }

    const harms = harmsOf(troubles, (worst, nodes) => {
      const concerned = guests.filter(({ vm }) => nodes.includes(vm.node));
      const safe = concerned.map(({ vm, places }) => ({ vm, to: places.find((each) => !harmful.has(each))?.hosts[0] }));
      return adviceFor(worst, safe);
    });
    return { name: host.name, zone: zone ?? null, verdict: verdictOf(harms), vms, harms };
  }
}

/** `safe` has each VM concerned, with a host where it would do no harm if there is one. */
function adviceFor({ kind, homeless }: Trouble, safe: readonly { vm: VmImpact; to?: WholeHost }[]): string {
  const steps = safe.flatMap(({ vm, to }) => (to ? `${vm.name} to ${to.name}` : []));
  if (steps.length === safe.length) return `move ${listed(steps)} first`;
  if (kind === 'spread lost') return 'afterwards, delete the Pod or run the descheduler';
  return homeless
    ? 'first add a host or a Node that fits'
    : `drain Node ${listed(safe.map(({ vm }) => vm.node))} first`;
}
