import type { WholeHost } from '../../../providers/placement.ts';
import { strandedBy } from '../stranded.ts';
import { zoneOf } from '../topology.ts';
import type { HostFilter, Landings, LandingsOf } from './landings.ts';
import { landingsOn, movedBy, type Landing } from './outcomes.ts';
import type { Guest, Scene } from './scene.ts';

// What a drain of its host does to one VM.

/** `waits`: it stops once its Node has been drained. */
export type OnDrain = 'migrates' | 'waits' | 'stops' | 'blocks';

export interface Fate {
  guest: Guest;
  onDrain: OnDrain;
  /** Where it could run next. With none, it stays where it is, or down. */
  hosts: WholeHost[];
  landings: Landing[];
  staysInZone: boolean;
  /** Its Node is tied, and no host suits it, so it is let go only by the deadline. */
  waitsForDeadline: boolean;
  /** Why it may get no host after all. */
  doubt?: string;
}

export interface Prospects {
  scene: Scene;
  /** The Nodes' labels that matter. */
  keys: readonly string[];
  hostFilter: HostFilter;
  landingsOf: LandingsOf;
}

const NOWHERE: Landings = { hosts: [], staysInZone: false };

function leaving(guest: Guest, onDrain: OnDrain, { scene, keys, hostFilter, landingsOf }: Prospects): Fate {
  const { machine, node, protection } = guest;
  const by = onDrain === 'migrates' ? 'migration' : 'restart';
  const goes = onDrain === 'migrates' ? machine.migratable : onDrain !== 'blocks' && machine.restarts;
  const found = goes ? landingsOf(machine, by) : NOWHERE;
  const [now, zone] = [scene.layout.get(node), scene.zones.get(node)];
  const isInZone = (host: WholeHost): boolean => zoneOf(host) === zone;
  const isSteered = protection?.holdsZone && found.hosts.some(isInZone) && !hostFilter.isPushed(machine, by);
  const staysInZone = found.staysInZone || isSteered === true;
  const on = (hosts: WholeHost[]): Landing[] =>
    now ? landingsOn(hosts, guest, { now, keys, staysIn: staysInZone ? zone : undefined }) : [];
  const fate = { ...found, guest, onDrain, staysInZone, landings: on(found.hosts), waitsForDeadline: false };
  if (onDrain !== 'migrates') return fate;
  if (found.hosts.length === 0) return { ...fate, onDrain: 'blocks' };
  if (!protection?.holdsZone || !now) return fate;

  const landings = fate.landings.filter((landing) => {
    const { pods, volumes } = strandedBy(movedBy([landing], scene.layout), scene.workloads, scene.isHostLabel);
    return pods.length + volumes.length === 0;
  });
  if (landings.length === 0)
    return { ...fate, staysInZone: false, landings: fate.landings.map(asLikely), waitsForDeadline: true };
  const hosts = landings.flatMap((landing) => landing.hosts);
  return { ...fate, hosts, landings, doubt: landingsOf(machine, by, hosts).doubt };
}

const asLikely = (landing: Landing): Landing => ({ ...landing, unlikely: false });

/** One fate, or two where the platform may stop the VM or migrate it. */
export function fatesOf(guest: Guest, prospects: Prospects): [Fate, ...Fate[]] {
  const { machine, protection } = guest;
  const fate = (onDrain: OnDrain): Fate => leaving(guest, onDrain, prospects);
  if (machine.eviction === 'unattended') return [fate('blocks')];
  if (machine.eviction === 'migrate') return [fate('migrates')];
  if (machine.eviction === 'stop') return [fate(protection?.drainsNode ? 'waits' : 'stops')];
  const told = protection?.drainsNode ? protection.external : undefined;
  const migrated = fate('migrates');
  if (told === 'stops' || migrated.onDrain === 'blocks') return [fate('waits')];
  return told === 'migrates' ? [migrated] : [fate('waits'), migrated];
}
