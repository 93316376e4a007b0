import { isDeepStrictEqual } from 'node:util';
import type { DiscoveryV1EndpointPort, V1EndpointSlice } from '@kubernetes/client-node';
import { diffMaps, type Patch } from '../../../informers/cache/writer.ts';
import type { EndpointsState } from '../../load-balancers.ts';
import { SERVICE_NAME_LABEL } from '../../service-api.ts';
import type { Destinations } from './destinations.ts';
import { claimantIn, isReady, MOVE_GRACE, planEndpoints, settlesIn } from './endpoint-plan.ts';
import type { InfraService } from './infra-service.ts';
import {
  entriesOf,
  formatNotes,
  MANAGED_BY_LABEL,
  MANAGER,
  NOTES_ANNOTATION,
  notesOf,
  type InfraSlice,
} from './infra-slice.ts';
import { hasRoute } from './ports.ts';

const SLICE_SIZE = 100;

/** In this order: an endpoint is in its new slice before it leaves its old one. */
export interface SlicePlan<S> extends EndpointsState {
  create: (V1EndpointSlice & { metadata: { name: string } })[];
  update: { slice: S; patch: Patch }[];
  remove: S[];
}

const portsOf = (service: InfraService): DiscoveryV1EndpointPort[] =>
  service.ports.filter(hasRoute).map(({ name = '', protocol, port, targetPort, appProtocol }) => ({
    name,
    protocol,
    port: typeof targetPort === 'number' ? targetPort : port,
    ...(appProtocol && { appProtocol }),
  }));

/** The fewest writes that give a selectorless Service these destinations: each endpoint stays in the slice that it is in. */
export function planSlices<S extends InfraSlice>(
  service: InfraService,
  destinations: Destinations,
  slices: readonly S[],
  now: number,
): SlicePlan<S> {
  const families = service.selector && !service.selectorLeaving ? [] : service.ipFamilies;
  const isKept = (slice: InfraSlice): boolean => slice.ownerUid === service.uid && families.includes(slice.family);
  const remove = slices.filter((slice) => !isKept(slice));
  const plan: SlicePlan<S> = { create: [], update: [], remove, leadsNowhere: families.length > 0 };
  const labels = { ...service.labels, [SERVICE_NAME_LABEL]: service.name, [MANAGED_BY_LABEL]: MANAGER };
  const ports = portsOf(service);
  const claimant = claimantIn(destinations);
  const names = new Set(slices.map((slice) => slice.name));

  for (const { vmi } of destinations.present) {
    const left = settlesIn(vmi, now);
    if (left > 0) plan.expiresIn = Math.min(plan.expiresIn ?? Infinity, left);
  }
  for (const family of families) {
    const existing = slices.filter((slice) => isKept(slice) && slice.family === family);
    const known = new Map(existing.flatMap(entriesOf).map((entry) => [claimant(entry), entry]));
    const unplaced = planEndpoints(destinations, family, known, now);
    for (const entry of unplaced.values()) {
      if (isReady(entry)) plan.leadsNowhere = false;
      const moved = entry.note?.moved;
      if (moved !== undefined) plan.expiresIn = Math.min(plan.expiresIn ?? Infinity, moved + MOVE_GRACE - now);
    }
    const drafts = existing.map((slice) => {
      const before = entriesOf(slice);
      const entries = before.slice(0, SLICE_SIZE).flatMap((old) => {
        const name = claimant(old) ?? '';
        const entry = unplaced.get(name);
        unplaced.delete(name);
        return entry ?? [];
      });
      return { slice, entries, kept: entries.length, changed: !isDeepStrictEqual(entries, before) };
    });

    const rest = [...unplaced.values()];
    // Slices that are being written anyway are filled first.
    for (const { slice, entries, kept, changed } of drafts.toSorted((a, b) => Number(b.changed) - Number(a.changed))) {
      entries.push(...rest.splice(0, SLICE_SIZE - kept));
      const relabel = diffMaps(slice.labels, { ...slice.labels, ...labels });
      if (entries.length === 0) plan.remove.push(slice);
      else if (changed || entries.length > kept || !isDeepStrictEqual([ports, relabel], [slice.ports, {}])) {
        const metadata = {
          labels: relabel,
          annotations: { [NOTES_ANNOTATION]: formatNotes(notesOf(entries)) ?? null },
        };
        plan.update.push({ slice, patch: { metadata, ports, endpoints: entries.map(({ endpoint }) => endpoint) } });
      }
    }
    // Fixed names, so that a create whose answer was lost cannot leave a twin.
    for (let serial = 0; rest.length > 0; serial++) {
      const name = `${service.name}-${service.uid.slice(0, 5)}-${family.toLowerCase()}-${serial}`;
      if (names.has(name)) continue;
      const entries = rest.splice(0, SLICE_SIZE);
      const notes = formatNotes(notesOf(entries));
      const owner = { apiVersion: 'v1', kind: 'Service', name: service.name, uid: service.uid, controller: true };
      plan.create.push({
        apiVersion: 'discovery.k8s.io/v1',
        kind: 'EndpointSlice',
        metadata: {
          name,
          labels,
          ownerReferences: [owner],
          ...(notes && { annotations: { [NOTES_ANNOTATION]: notes } }),
        },
        addressType: family,
        ports,
        endpoints: entries.map(({ endpoint }) => endpoint),
      });
    }
  }
  return plan;
}
