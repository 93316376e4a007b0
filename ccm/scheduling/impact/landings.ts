import { keyOf } from '../../../informers/cache/store.ts';
import { PREFERRED } from '../../../providers/names.ts';
import type { NextPod, PlacedMachine, WholeHost } from '../../../providers/placement.ts';
import { fields, list, whole, type Fields } from '../../../providers/untrusted.ts';
import { CannotTell } from '../effort.ts';
import { nodesFor, withRules } from '../fit.ts';
import { cordoned, Layout, type Place } from '../layout.ts';
import { nodeRule } from '../node-rule.ts';
import { readNodeRule, readPod, type Pod } from '../pod.ts';
import { readResources } from '../../../providers/resources.ts';
import { matches, readLabelSelector, readNodeTerms } from '../selector.ts';
import { Shapes, TOO_LONG } from '../shapes.ts';
import { zoneOf } from '../topology.ts';
import { indexed, POD_INDEXES, VOLUME_INDEXES, Workloads } from '../workloads.ts';
import { Contest } from './contest.ts';
import { replicasOn } from './loss.ts';
import type { Scene } from './scene.ts';

// The hosts that a VM could go to. KubeVirt has the scheduler place a Pod for it, so the model of Pods and Nodes serves.

export interface Landings {
  hosts: WholeHost[];
  /** Whether it prefers its zone, has another host there, and nothing pushes it out. */
  staysInZone: boolean;
  /** Why it may get none of them. */
  doubt?: string;
}

type Move = 'migration' | 'restart';

/** `among`: the only hosts that it is allowed. */
export type LandingsOf = (machine: PlacedMachine, by: Move, among?: readonly WholeHost[]) => Landings;

const preferences = ({ spec }: NextPod, kind: string): Fields[] =>
  list(fields(fields(spec.affinity)[kind])[PREFERRED]).map(fields);

function scoring(next: NextPod): (host: Place) => number {
  const terms = preferences(next, 'nodeAffinity').flatMap(({ weight, preference }) =>
    readNodeTerms([preference]).map((term) => ({ term, weight: whole(weight, 0) })),
  );
  return (host) => terms.reduce((sum, { term, weight }) => sum + (matches(term, host) ? weight : 0), 0);
}

/** The infra cluster, as the scheduler sees it. */
export class HostFilter {
  private readonly shapes = new Shapes();
  private readonly hosts: ReadonlyMap<string, WholeHost>;
  private readonly launchers: Map<PlacedMachine, Pod>;
  private readonly workloads: Workloads;

  constructor(private readonly scene: Scene) {
    const { machines, hosts, neighbours, layout } = scene;
    this.hosts = new Map(hosts.map((host) => [host.name, host]));
    this.launchers = new Map(machines.map((machine) => [machine, this.podFor(machine, 'migration')]));
    const own = new Set(machines.map(({ namespace, launcher = '' }) => keyOf({ namespace, name: launcher })));
    const pods = [...this.launchers.values(), ...(neighbours.pods ?? []).filter((pod) => !own.has(keyOf(pod)))];
    const volumes = indexed(neighbours.volumes ?? [], VOLUME_INDEXES);
    this.workloads = new Workloads({ pods: indexed(pods, POD_INDEXES), volumes }, layout.effort);
  }

  /** Where each VM could go, by a migration or a restart, when these hosts are drained. */
  without(drained: ReadonlySet<string>): LandingsOf {
    const { workloads, scene } = this;
    const contest = new Contest(replicasOn(drained, workloads), workloads);
    const places = scene.hosts.map((host): Place => {
      const place = { ...host, allocatable: host.capacity ? readResources(host.capacity) : undefined };
      return drained.has(host.name) || host.cordoned ? cordoned(place) : place;
    });
    const layout = new Layout(places, scene.layout.effort);
    const isOpen = ({ name }: Place): boolean => !drained.has(name) && this.hosts.get(name)?.open === true;
    const canGoFirst = (pod: Pod): boolean =>
      nodesFor(pod, workloads, layout).some((place) => isOpen(place) && contest.hasRoom(pod, place));

    const landings: LandingsOf = (machine, by, among = scene.hosts) => {
      const allowed = new Set(among.map(({ name }) => name));
      const [pod, launcher] = [this.podFor(machine, by), this.launchers.get(machine)];
      if (pod.rules.oversized) throw new CannotTell(TOO_LONG);
      // Its own Pod stays while it migrates, and so do those of VMs that wait for it.
      const deadlocked = by === 'migration' && ![pod, ...contest.rivalsOf(pod)].some(canGoFirst);
      const ended = by === 'restart' && launcher ? [launcher] : [];
      const fitting = deadlocked
        ? []
        : contest.mayTake(pod, layout, ended).filter((host) => isOpen(host) && allowed.has(host.name));
      const perhaps = readNodeRule(machine[by].perhaps ?? {});
      const doubtAbout = (some: readonly Place[]): string | undefined => {
        const sure = some.filter((place) => layout.allows(perhaps, place));
        if (sure.length === 0) return 'no other host fits what its launcher Pod selects';
        return contest.doubtAbout(pod, sure, false) ?? this.unread(pod);
      };

      const zone = zoneOf(this.hosts.get(machine.host) ?? { labels: {} });
      const score = scoring(machine[by]);
      const best = Math.max(0, ...fitting.map(score));
      const favourites = fitting.filter((host) => score(host) === best);
      const prefersZone = zone !== undefined && best > 0 && favourites.every((host) => zoneOf(host) === zone);
      return {
        hosts: fitting.flatMap(({ name }) => this.hosts.get(name) ?? []),
        staysInZone: prefersZone && !this.isPushed(machine, by) && !doubtAbout(favourites),
        doubt: fitting.length > 0 ? doubtAbout(fitting) : undefined,
      };
    };
    return (machine, by, among) => {
      const found = layout.effort.judge(() => landings(machine, by, among));
      if (!(found instanceof CannotTell)) return found;
      return { hosts: scene.hosts.filter(isOpen), staysInZone: false, doubt: found.message };
    };
  }

  /** Whether a preference about other Pods, its own or another VM's, may outweigh one for a zone. */
  isPushed(machine: PlacedMachine, by: Move): boolean {
    const next = machine[by];
    const termsOf = (pod: NextPod): Fields[] =>
      ['podAffinity', 'podAntiAffinity'].flatMap((kind) => preferences(pod, kind));
    const selectsIt = ({ podAffinityTerm }: Fields): boolean => {
      const selector = readLabelSelector(fields(podAffinityTerm).labelSelector);
      return selector !== undefined && matches(selector, machine);
    };
    return (
      termsOf(next).length > 0 ||
      list(next.spec.topologySpreadConstraints).some((each) => fields(each).whenUnsatisfiable === 'ScheduleAnyway') ||
      this.scene.machines.some(({ migration }) => termsOf(migration).some(selectsIt))
    );
  }

  private unread({ claims, rules }: Pod): string | undefined {
    const { pods, volumes } = this.scene.neighbours;
    const asksForRoom = Object.keys(rules.requests).some((resource) => resource !== 'pods');
    if (!pods && asksForRoom) return 'the room on hosts is not known without list on the Pods of all infra namespaces';
    return !volumes && claims.length > 0
      ? "where its disks can go is not known without list on the infra cluster's PersistentVolumes"
      : undefined;
  }

  private podFor(machine: PlacedMachine, by: Move): Pod {
    const { namespace, name, labels, host } = machine;
    const { spec, also = {} } = machine[by];
    const cpu = by === 'migration' ? machine.cpuOf(this.hosts.get(host)?.labels ?? {}) : {};
    const raw = {
      metadata: { namespace, name, uid: name, resourceVersion: '0', labels },
      spec: { ...spec, nodeName: host },
    };
    const pod = readPod(raw, this.shapes);
    const rules = [pod.rules.node, readNodeRule(also), readNodeRule({ nodeSelector: cpu })];
    return withRules(pod, { node: nodeRule(rules.flatMap(({ clauses }) => clauses)) });
  }
}
