import type { WholeHost } from '../../../providers/placement.ts';
import { CannotTell } from '../effort.ts';
import { zoneOf } from '../topology.ts';
import { inOrder, listed } from '../wording.ts';
import { Course } from './course.ts';
import { fatesOf, type Fate, type OnDrain } from './fate.ts';
import { harmsOf, verdictOf, worstOf, type Finding, type Harm, type Trouble, type Verdict } from './harm.ts';
import type { HostFilter } from './landings.ts';
import { allOutcomes, firstOutcomes, keysThatMatter, type Outcome } from './outcomes.ts';
import type { Scene } from './scene.ts';

export interface VmImpact {
  name: string;
  node: string;
  onDrain: OnDrain;
  /** Whether the platform may migrate it instead of stopping it. Both are judged. */
  mayMigrate: boolean;
  /** Where it could run next; `null` stands for hosts with no zone. */
  zones: (string | null)[];
  hosts: string[];
  /** Whether it prefers its zone, and has another host there. */
  staysInZone: boolean;
  /** It is held, since it would strand something on every host, and migrates at the deadline. */
  waitsForDeadline: boolean;
}

export interface HostImpact {
  name: string;
  zone: string | null;
  verdict: Verdict;
  vms: VmImpact[];
  harms: Harm[];
  /** What could not be judged of this drain. */
  unknown: string[];
}

function vmImpact(fates: readonly [Fate, ...Fate[]]): VmImpact {
  const [{ guest, onDrain }] = fates;
  const hosts = [...new Set(fates.flatMap((fate) => fate.hosts))];
  return {
    name: guest.machine.name,
    node: guest.node,
    onDrain,
    mayMigrate: fates.length > 1,
    zones: [...new Set(hosts.map((host) => zoneOf(host) ?? ''))].sort(inOrder).map((zone) => zone || null),
    hosts: hosts.map(({ name }) => name).sort(inOrder),
    staysInZone: fates.every(({ staysInZone }) => staysInZone),
    waitsForDeadline: fates.some(({ waitsForDeadline }) => waitsForDeadline),
  };
}

const FEW_OUTCOMES = 32;
const MOST_OUTCOMES = 1024;

/** All that has been found so far, which stands even if the rest is too much to judge. */
class Findings {
  readonly troubles: Trouble[] = [];
  readonly unknown = new Set<string>();
  readonly harmful = new Set<WholeHost[]>();

  add(findings: readonly Finding[], outcome: Outcome = []): void {
    const unlikely = outcome.some((landing) => landing.unlikely);
    for (const finding of findings) {
      if (typeof finding === 'string') this.unknown.add(finding);
      else this.troubles.push({ ...finding, unlikely });
    }
    const nodes = new Set(findings.flatMap((finding) => (typeof finding === 'string' ? [] : finding.nodes)));
    for (const { place, hosts } of outcome) if (nodes.has(place.name)) this.harmful.add(hosts);
  }

  /** The first outcomes show most harm. If there are many others, they are tried only to say that there is none. */
  explore(course: Course): void {
    const all = course.fates.map(({ landings }) => landings);
    const tryEach = (outcomes: readonly Outcome[]): void =>
      outcomes.forEach((each) => this.add(course.after(each), each));
    this.add(course.anyhow());
    tryEach(firstOutcomes(all));
    const few = allOutcomes(all, FEW_OUTCOMES);
    if (!few && this.troubles.some(({ unlikely }) => !unlikely)) return;
    const likely = all.map((own) => own.filter(({ unlikely }) => !unlikely));
    const rest = few ?? allOutcomes(this.troubles.length > 0 ? likely : all, MOST_OUTCOMES);
    if (rest) tryEach(rest);
    else this.unknown.add('the VMs can land in too many ways to try them all');
  }
}

function adviceFor({ kind, homeless }: Trouble, concerned: readonly Fate[][], { harmful }: Findings): string {
  const steps = concerned.flatMap((fates) => {
    const fate = fates.at(-1);
    const to = fate?.landings.find(({ hosts }) => !harmful.has(hosts))?.hosts[0];
    return fate && to ? `${fate.guest.machine.name} to ${to.name}` : [];
  });
  if (steps.length > 0 && steps.length === concerned.length) return `move ${listed(steps)} first`;
  if (kind === 'spread lost') return 'afterwards, delete the Pod or run the descheduler';
  const nodes = concerned.flat().map(({ guest }) => guest.node);
  return homeless ? 'first add a host or a Node that fits' : `drain Node ${listed(nodes)} first`;
}

/** What draining these hosts together would do. Each is given the harm that its own VMs have a part in. */
export function drainImpact(hosts: readonly WholeHost[], scene: Scene, hostFilter: HostFilter): HostImpact[] {
  const names = new Set(hosts.map(({ name }) => name));
  const guests = scene.guests.filter(({ machine }) => names.has(machine.host)).sort((a, b) => inOrder(a.node, b.node));
  const found = new Findings();
  let fates: [Fate, ...Fate[]][] = [];
  try {
    const keys = keysThatMatter(
      guests.map(({ node }) => node),
      scene,
    );
    const prospects = { scene, keys, hostFilter, landingsOf: hostFilter.without(names) };
    fates = guests.map((guest) => fatesOf(guest, prospects));
    if (guests.length > 0)
      found.explore(
        new Course(
          fates.map(([first]) => first),
          scene,
        ),
      );
    if (fates.some(({ length }) => length > 1)) {
      found.explore(
        new Course(
          fates.map(([first, second]) => second ?? first),
          scene,
        ),
      );
    }
  } catch (error) {
    if (!(error instanceof CannotTell)) throw error;
    found.unknown.add(error.message);
  }

  const of = (nodes: readonly string[]): Fate[][] => fates.filter(([{ guest }]) => nodes.includes(guest.node));
  const all = harmsOf(found.troubles, (worst, nodes) => adviceFor(worst, of(nodes), found));
  const unknown = [...found.unknown];
  return hosts.map((host) => {
    const vms = fates.filter(([{ guest }]) => guest.machine.host === host.name).map(vmImpact);
    const isOwn = ({ nodes }: Harm): boolean => of(nodes).length === 0 || vms.some(({ node }) => nodes.includes(node));
    const harms = vms.length > 0 ? all.filter(isOwn) : [];
    const verdict = worstOf([verdictOf(harms), unknown.length > 0 ? 'unknown' : 'none']);
    return { name: host.name, zone: zoneOf(host) ?? null, verdict, vms, harms, unknown };
  });
}
