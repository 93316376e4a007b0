import type { Reader } from '../../../informers/cache/store.ts';
import type { NodeIdentity } from '../../instances.ts';
import type { Backend } from '../../load-balancers.ts';
import { bestOf, type Readiness } from '../../readiness.ts';
import { aliasesOf, matchVmi, type VmiIndex } from '../instances/match.ts';
import type { Vmi } from '../instances/vmi.ts';
import type { KubeVirtSettings } from '../settings.ts';
import { entriesOf, type InfraSlice } from './infra-slice.ts';

/** A VMI that should get traffic, and the state of the tenant's endpoints on it. */
export interface Destination extends Readiness {
  vmi: Vmi;
  lastResort: boolean;
}

export interface Destinations {
  present: readonly Destination[];
  /** Names that a backend's VMI may have when it is back, as after a restart. */
  awaited: ReadonlySet<string>;
}

type Vmis = Reader<Vmi, VmiIndex>;

/** The VMI behind a Node, and whether it lacks the label that an endpoint's must have. */
export function vmiBehind(
  node: NodeIdentity,
  vmis: Vmis,
  settings: KubeVirtSettings,
): { vmi: Vmi; unlabelled: boolean } | undefined {
  const vmi = matchVmi(node, vmis, settings);
  return typeof vmi === 'object' ? { vmi, unlabelled: settings.clusterName !== undefined && !vmi.cluster } : undefined;
}

export function destinationsOf(backends: readonly Backend[], vmis: Vmis, settings: KubeVirtSettings): Destinations {
  const present = new Map<Vmi, Destination>();
  const awaited = new Set<string>();
  for (const backend of backends) {
    const match = vmiBehind(backend.node, vmis, settings);
    if (!match) for (const name of aliasesOf(backend.node)) if (!vmis.get(name)) awaited.add(name);
    if (!match || match.unlabelled) continue;
    const { vmi } = match;
    const isWorker = vmi.worker && vmi.cluster === settings.services.clusterName;
    // One that does not run is of use only to remember an address by.
    if (backend.standIn && !(isWorker && (vmi.power === 'running' || !vmi.onPodNetwork))) continue;
    const other = present.get(vmi);
    present.set(vmi, { vmi, ...bestOf(backend, other), lastResort: backend.lastResort && other?.lastResort !== false });
  }
  return { present: [...present.values()], awaited };
}

/** The destinations that slices already have; nothing if some endpoint, as the Go controller's do, names no VMI. */
export function destinationsIn(slices: readonly InfraSlice[], vmis: Vmis): Destinations | undefined {
  const byUid = new Map(vmis.values().map((vmi) => [vmi.uid, vmi]));
  const present = new Map<Vmi, Destination>();
  const awaited = new Set<string>();
  for (const { endpoint, note } of slices.flatMap(entriesOf)) {
    if (!endpoint.targetRef?.uid) return undefined;
    const vmi = byUid.get(endpoint.targetRef.uid);
    const { ready = false, serving = false, terminating = false } = endpoint.conditions ?? {};
    if (vmi) present.set(vmi, { vmi, ...bestOf({ ready, serving, terminating }, present.get(vmi)), lastResort: false });
    else if (note?.vmi) awaited.add(note.vmi);
  }
  return { present: [...present.values()], awaited };
}
