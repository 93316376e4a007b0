import type { KeptMachine } from '../../../providers/kubevirt/kept-zones/kept-zones.ts';
import { about, ok, warn, type Finding } from '../../commands/checks/finding.ts';
import { table } from '../../commands/output.ts';
import { tenantNodes } from '../../state/nodes.ts';
import type { Tenant } from '../../tenant/tenant.ts';
import { KEEP_ZONE_CONTROLLER } from './descriptor.ts';
import { keptZoneOf, zoneOfHost } from './plan.ts';

/** Each way in which a VM is not simply kept in its zone: what is so, and what to do about it. */
const TROUBLES = {
  away: ['outside the kept zone, which the tenant may still need', 'Migrate the VM back to that zone.'],
  'restart required': [
    'KubeVirt applies the affinity only when the VM restarts',
    "Restart the VM. Setting KubeVirt's vmRolloutStrategy to LiveUpdate spares later changes that.",
  ],
  'not applied': [
    'KubeVirt has not applied the affinity to the running VMI',
    "Wait for a migration to end. Otherwise set KubeVirt's vmRolloutStrategy to LiveUpdate, or restart the VM.",
  ],
  'not set': [
    'the VM lacks the affinity',
    'The controller adds it once it runs. If it does run, its log says whether something keeps undoing that.',
  ],
  'applied by owner': [
    "the VM's owner sets its preferred affinity by server-side apply, so none is added",
    'Add a preference for its zone to what the owner applies.',
  ],
  'no zone': ['its host has no zone, or cannot be read', 'Label the host with topology.kubernetes.io/zone.'],
  unlabelled: [
    "the VM is not labelled with the cluster's name, so it is not changed",
    'Label the VM with cluster.x-k8s.io/cluster-name. Outside a fleet, also give --cluster-name.',
  ],
  'left over': [
    'keepZone is never, but the VM still has the affinity',
    "Let the controller patch VMs until it is gone; the chart's rbac.undoKeepZone does that.",
  ],
} as const;

type Trouble = keyof typeof TROUBLES;

export interface KeptZoneRow {
  /** The VM's. */
  name: string;
  zone: string | null;
  state: 'kept' | Trouble;
}

/** `asked`: the zone that the VM's template prefers. */
function stateOf(machine: KeptMachine, asked: string | undefined, hostZone: string | undefined): KeptZoneRow['state'] {
  const { ours, placed, awaitsRestart } = machine;
  if (!ours) return 'unlabelled';
  if (asked === undefined && machine.applied) return 'applied by owner';
  if (asked === undefined) return hostZone === undefined ? 'no zone' : 'not set';
  if (placed && placed.preferredZone !== asked) return awaitsRestart ? 'restart required' : 'not applied';
  return hostZone === undefined || hostZone === asked ? 'kept' : 'away';
}

/** The VMs that `topology.keepZone` concerns, by the caches. */
export function keptZoneRows({ cloud, controllers, sharedCaches, settings }: Tenant): KeptZoneRow[] {
  const nodes = sharedCaches.built(tenantNodes);
  if (!nodes || !controllers.includes(KEEP_ZONE_CONTROLLER)) return [];
  const { instances } = nodes;
  const prefers = settings.config.topology.keepZone === 'prefer';
  const lookups = nodes.all().map((node) => instances.lookup(node));
  const withNode = new Set(lookups.map((lookup) => lookup.state === 'found' && lookup.instance.name));
  const rowsOf = (name: string): KeptZoneRow[] => {
    const machine = cloud.keptZones.get(name);
    if (typeof machine !== 'object' || !(machine.ours || (prefers && withNode.has(name)))) return [];
    const zone = keptZoneOf(machine) ?? null;
    if (!prefers && zone === null && !machine.holdsTerms) return [];
    if (!prefers && settings.configured) return [{ name, zone, state: 'left over' }];
    const asked = machine.preference?.zone;
    if (!machine.placed && asked === undefined) return [];
    const lookup = machine.placed && instances.host(machine.placed.host);
    const hostZone = lookup?.state === 'known' ? zoneOfHost(lookup.host)?.zone : undefined;
    return [{ name, zone, state: stateOf(machine, asked, hostZone) }];
  };
  return cloud.keptZones.names().sort().flatMap(rowsOf);
}

/** For `status`: only the VMs that have some trouble. */
export function keptZoneLines(rows: readonly KeptZoneRow[]): string[] {
  const cells = rows.flatMap(({ name, zone, state }) =>
    state === 'kept' ? [] : [[name, zone, `${state}: ${TROUBLES[state][0]}`]],
  );
  if (cells.length > 0) return table(['VM', 'KEPT ZONE', 'STATE'], cells);
  return rows.length > 0 ? [`VMs that prefer their zone: ${rows.length}.`] : [];
}

/** For `doctor`. */
export function checkKeptZones(tenant: Tenant): Finding[] {
  const rows = keptZoneRows(tenant);
  const findings = Object.entries(TROUBLES).flatMap(([trouble, [what, fix]]) =>
    about(
      rows.filter(({ state }) => state === trouble),
      (names) => warn('keep-zone', `${what}: ${names}`, fix),
    ),
  );
  return findings.length > 0 || rows.length === 0
    ? findings
    : [ok('keep-zone', `VMs that prefer their zone: ${rows.length}`)];
}
