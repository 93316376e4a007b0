import { groupBy } from '../../scheduling/groups.ts';
import type { HostImpact, VmImpact } from '../../scheduling/impact/drain.ts';
import type { Harm, Verdict } from '../../scheduling/impact/harm.ts';
import type { Impact, Question } from '../../scheduling/impact/impact.ts';
import type { ZoneImpact } from '../../scheduling/impact/outage.ts';
import { listed } from '../../scheduling/wording.ts';
import { inBlocks, table } from '../output.ts';

export const EXIT_STATUSES: Record<Verdict, number> = { none: 0, unknown: 1, possible: 2, unlikely: 3 };

export const CONCLUSIONS: Record<Verdict, string> = {
  none: 'No harm.',
  unknown: 'Cannot tell.',
  possible: 'Possible harm.',
  unlikely: 'Likely no harm: these VMs prefer their zone, and leave it only if no host there has room.',
};

function fateOf({ onDrain, mayMigrate, waitsForDeadline, hosts }: VmImpact): string {
  const next = hosts.length > 0 ? 'restarts' : 'stays down';
  const fates = {
    migrates: waitsForDeadline ? 'waits for the deadline, then migrates' : 'migrates',
    waits: `waits for its Node's drain, then ${next}`,
    stops: `stops at once, and ${next}`,
    blocks: 'blocks the drain',
  };
  return mayMigrate ? `migrates, or ${fates[onDrain]}` : fates[onDrain];
}

function harmTable(harms: readonly Harm[]): string[] {
  const rows = harms.map(({ kind, namespace, name, harm, likely, why, claims, pods, advice }) => {
    const more = harm === 'goes down' ? 0 : (claims.length || pods.length) - 1;
    return [
      `${kind} ${namespace ? `${namespace}/` : ''}${name}`,
      likely ? harm : `${harm} (unlikely)`,
      more > 0 ? `${why} (and ${more} more)` : why,
      advice,
    ];
  });
  return rows.length > 0 ? table(['WORKLOAD', 'HARM', 'WHY', 'WHAT TO DO'], rows) : [];
}

function hostBlocks({ name, zone, vms, harms }: HostImpact, all: readonly HostImpact[]): string[][] {
  const others = all.flatMap((host) => (host.name === name ? [] : host.name));
  const where = `Host ${name}${zone === null ? '' : `, in zone ${zone},`}`;
  if (vms.length === 0) return [[`${where} runs none of this tenant's Nodes.`]];
  const landing = ({ zones, staysInZone }: VmImpact): string =>
    zones
      .map((each) =>
        staysInZone && each === zone && zones.length > 1 ? `${each ?? ''} (preferred)` : (each ?? '(no zone)'),
      )
      .join(', ');
  const rows = vms.map((vm) => [vm.name, vm.node, fateOf(vm), landing(vm)]);
  return [
    [
      `${where} runs ${vms.length} of this tenant's Nodes. If it is drained${others.length > 0 ? ` with ${listed(others)}` : ''}:`,
    ],
    table(['VM', 'NODE', 'WHAT HAPPENS', 'CAN LAND IN'], rows),
    harmTable(harms),
  ];
}

function zoneBlocks({ name, nodes, harms }: ZoneImpact): string[][] {
  const lead = `Zone ${name} has ${nodes.length || 'none'} of this tenant's Nodes.`;
  return [[harms.length > 0 ? `${lead} If it is lost:` : lead], harmTable(harms)];
}

/** A host's or a zone's harm in one cell. */
export function summaryOf({ verdict, harms }: { verdict: Verdict; harms: readonly Harm[] }): string {
  const kinds = [...groupBy(harms, ({ harm }) => harm)].map(([harm, { length }]) => `${harm} (${length})`);
  const word = { none: 'no harm', unknown: 'cannot tell', possible: 'possible harm', unlikely: 'likely no harm' };
  return kinds.length > 0 ? `${word[verdict]}: ${kinds.join(', ')}` : word[verdict];
}

function overviewBlocks({ hosts, zones }: Impact): string[][] {
  const hostRows = hosts.map((host) => [host.name, host.zone, String(host.vms.length), summaryOf(host)]);
  const zoneRows = zones.map((zone) => [zone.name, String(zone.nodes.length), summaryOf(zone)]);
  return [
    hosts.length > 0 ? table(['HOST', 'ZONE', 'NODES', 'IF DRAINED'], hostRows) : [],
    zones.length > 0 ? table(['ZONE', 'NODES', 'IF LOST'], zoneRows) : [],
  ];
}

export function impactLines(impact: Impact, question: Question): string[] {
  const { hosts, zones, verdict, unknown, notes } = impact;
  const overview = question.hosts === undefined && question.zone === undefined;
  const blocks = overview
    ? overviewBlocks(impact)
    : [...hosts.flatMap((host) => hostBlocks(host, hosts)), ...zones.flatMap(zoneBlocks)];
  const hint = overview && verdict === 'possible' ? ' For what to do, add --host or --zone.' : '';
  return inBlocks([
    ...blocks,
    [
      ...notes.map((note) => `Note: ${note}`),
      ...unknown.map((doubt) => `Unknown: ${doubt}`),
      CONCLUSIONS[verdict] + hint,
    ],
  ]);
}
