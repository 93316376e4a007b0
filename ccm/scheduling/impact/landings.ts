import { PREFERRED, type PlacedMachine, type WholeHost } from '../../../providers/placement.ts';
import { fields, list, whole } from '../../../providers/untrusted.ts';
import type { Effort } from '../effort.ts';
import { nodesFor } from '../fit.ts';
import { Layout } from '../layout.ts';
import { readRules, type Pod } from '../pod.ts';
import { matches, readNodeTerms } from '../selector.ts';
import { Shapes } from '../shapes.ts';
import { zoneOf } from '../topology.ts';
import { indexed, POD_INDEXES, VOLUME_INDEXES, Workloads } from '../workloads.ts';

// The hosts that a VM could go to. Room, CPU models and the VM's disks may rule out some; none of those is seen here.

export interface Landings {
  hosts: WholeHost[];
  /** Whether it prefers its zone, and has another host there. */
  staysInZone: boolean;
}

function scoring({ scheduling }: PlacedMachine): (host: WholeHost) => number {
  const { affinity } = fields(scheduling);
  const preferences = list(fields(fields(affinity).nodeAffinity)[PREFERRED]).flatMap((raw) => {
    const { weight, preference } = fields(raw);
    return readNodeTerms([preference]).map((term) => ({ term, weight: whole(weight, 0) }));
  });
  return (host) => preferences.reduce((sum, { term, weight }) => sum + (matches(term, host) ? weight : 0), 0);
}

/** Places VMs on hosts by the model that places Pods on Nodes: KubeVirt has the scheduler place a Pod for each. */
export class HostFilter {
  private readonly hosts: ReadonlyMap<string, WholeHost>;
  private readonly layout: Layout;
  private readonly pods: Map<PlacedMachine, Pod>;

  constructor(machines: readonly PlacedMachine[], hosts: readonly WholeHost[], effort: Effort) {
    const shapes = new Shapes();
    const podOf = ({ name, host, labels, scheduling }: PlacedMachine): Pod => ({
      namespace: '',
      name,
      uid: name,
      labels,
      node: host,
      workload: { kind: 'VM', namespace: '', name },
      terminating: false,
      ready: true,
      claims: [],
      ephemeral: [],
      resourceVersion: '',
      rules: readRules(fields(scheduling), '', labels, shapes),
    });
    this.hosts = new Map(hosts.map((host) => [host.name, host]));
    this.layout = new Layout(hosts, effort);
    this.pods = new Map(machines.map((machine) => [machine, podOf(machine)]));
  }

  /** Where it could go when its host is drained. */
  landings(machine: PlacedMachine): Landings {
    const own = this.pods.get(machine);
    if (!own || machine.onDrain === 'blocks' || (machine.onDrain !== 'migrates' && !machine.restarts)) {
      return { hosts: [], staysInZone: false };
    }
    const all = [...this.pods.values()];
    // Its neighbours may leave before it does, and where they land changes its spread. Its own Pod stays while it migrates.
    const alone = all.every((pod) => pod === own || pod.node !== own.node);
    const pods = all.filter((pod) => pod.node !== own.node || (pod === own && machine.onDrain === 'migrates'));
    const pod = alone ? own : { ...own, rules: { ...own.rules, spreads: [] } };
    const hosts = nodesFor(
      pod,
      new Workloads(
        { pods: indexed(pods, POD_INDEXES), volumes: indexed([], VOLUME_INDEXES), namespaces: new Map() },
        this.layout.effort,
      ),
      this.layout,
    )
      .flatMap(({ name }) => this.hosts.get(name) ?? [])
      .filter(({ name, open }) => open && name !== machine.host);

    const home = this.hosts.get(machine.host);
    const zone = home && zoneOf(home);
    const score = scoring(machine);
    const best = Math.max(0, ...hosts.map(score));
    const favourites = hosts.filter((host) => score(host) === best);
    return { hosts, staysInZone: zone !== undefined && best > 0 && favourites.every((host) => zoneOf(host) === zone) };
  }
}
