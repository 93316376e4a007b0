import { isDeepStrictEqual } from 'node:util';
import type { DiscoveryV1EndpointPort, V1Endpoint, V1EndpointSlice } from '@kubernetes/client-node';
import { identify, type Stored } from '../../../informers/cache/store.ts';
import { diffMaps, type Patch } from '../../../informers/cache/writer.ts';
import { familyOf } from '../../address.ts';
import type { Readiness } from '../../readiness.ts';
import { SERVICE_NAME_LABEL } from '../../service-api.ts';
import type { Labels } from '../../terms.ts';
import type { Vmi } from '../instances/vmi.ts';
import type { InfraService } from './infra-service.ts';

export const MANAGED_BY_LABEL = 'endpointslice.kubernetes.io/managed-by';
/** The Go controller's name, so that each can take over the other's slices. */
export const MANAGER = 'kubevirt-eps-controller';
const SLICE_SIZE = 100;

export interface InfraSlice extends Stored {
  labels: Labels;
  ownerUid?: string;
  family: string;
  ports: readonly DiscoveryV1EndpointPort[];
  endpoints: readonly V1Endpoint[];
}

export function trimInfraSlice(raw: V1EndpointSlice): InfraSlice {
  return {
    ...identify(raw),
    labels: raw.metadata?.labels ?? {},
    ownerUid: raw.metadata?.ownerReferences?.find((owner) => owner.kind === 'Service')?.uid,
    family: raw.addressType,
    ports: raw.ports ?? [],
    endpoints: Array.isArray(raw.endpoints) ? raw.endpoints : [],
  };
}

/** A VMI that should get traffic, and the state of the tenant's endpoints on it. */
export interface Destination extends Readiness {
  vmi: Vmi;
}

/** In this order: an endpoint is in its new slice before it leaves its old one. */
export interface SlicePlan<S> {
  create: (V1EndpointSlice & { metadata: { name: string } })[];
  update: { slice: S; patch: Patch }[];
  remove: S[];
}

/** Finds the VMI that an existing endpoint stands for. The Go controller's have no `targetRef`. */
function claimant(destinations: readonly Destination[]): (endpoint: V1Endpoint) => Vmi | undefined {
  const vmis = destinations.map(({ vmi }) => vmi);
  const byUid = new Map(vmis.map((vmi) => [vmi.uid, vmi]));
  const byAddress = new Map(vmis.flatMap((vmi) => vmi.addresses.map((address) => [address, vmi] as const)));
  const silentByHost = new Map(vmis.filter((vmi) => vmi.addresses.length === 0).map((vmi) => [vmi.host, vmi]));
  return ({ targetRef, nodeName, addresses: [address = ''] }) =>
    targetRef ? byUid.get(targetRef.uid ?? '') : (byAddress.get(address) ?? silentByHost.get(nodeName));
}

function endpointsFor(
  destinations: readonly Destination[],
  family: string,
  known: Map<Vmi | undefined, V1Endpoint>,
): Map<Vmi, V1Endpoint> {
  const endpoints = new Map<Vmi, V1Endpoint>();
  for (const { vmi, ready, serving, terminating } of destinations) {
    // A VMI can report no address for a while, around a migration above all. Its last one is still the best guess.
    const address =
      vmi.addresses.length > 0
        ? vmi.addresses.find((entry) => familyOf(entry) === family)
        : known.get(vmi)?.addresses[0];
    if (!address || !vmi.host) continue;
    const running = vmi.power === 'running';
    endpoints.set(vmi, {
      addresses: [address],
      conditions: {
        ready: ready && running,
        serving: serving && running,
        terminating: terminating || vmi.power === 'stopped',
      },
      nodeName: vmi.host,
      // No name: the Go controller would not recognise the endpoint by it, and crashes on a slice of none that it knows.
      targetRef: { kind: 'VirtualMachineInstance', uid: vmi.uid },
    });
  }
  return endpoints;
}

/** The fewest writes that give a selectorless Service these destinations: each endpoint stays in the slice that it is in. */
export function planSlices<S extends InfraSlice>(
  service: InfraService,
  destinations: readonly Destination[],
  slices: readonly S[],
): SlicePlan<S> {
  const families = service.selector && !service.selectorLeaving ? [] : service.ipFamilies;
  const isKept = (slice: InfraSlice): boolean => slice.ownerUid === service.uid && families.includes(slice.family);
  const plan: SlicePlan<S> = { create: [], update: [], remove: slices.filter((slice) => !isKept(slice)) };
  const labels = { ...service.labels, [SERVICE_NAME_LABEL]: service.name, [MANAGED_BY_LABEL]: MANAGER };
  const ports = service.ports.map(({ name = '', protocol, port, targetPort }) => ({
    name,
    protocol,
    port: typeof targetPort === 'number' ? targetPort : port,
  }));
  const vmiOf = claimant(destinations);
  const names = new Set(slices.map((slice) => slice.name));

  for (const family of families) {
    const existing = slices.filter((slice) => isKept(slice) && slice.family === family);
    const known = new Map(existing.flatMap((slice) => slice.endpoints).map((endpoint) => [vmiOf(endpoint), endpoint]));
    const unplaced = endpointsFor(destinations, family, known);
    const drafts = existing.map((slice) => {
      const endpoints = slice.endpoints.slice(0, SLICE_SIZE).flatMap((old) => {
        const vmi = vmiOf(old);
        const endpoint = vmi && unplaced.get(vmi);
        if (vmi) unplaced.delete(vmi);
        return endpoint ?? [];
      });
      return { slice, endpoints, changed: !isDeepStrictEqual(endpoints, slice.endpoints) };
    });

    const rest = [...unplaced.values()];
    // Slices that are being written anyway are filled first.
    for (const { slice, endpoints } of drafts.toSorted((a, b) => Number(b.changed) - Number(a.changed))) {
      endpoints.push(...rest.splice(0, SLICE_SIZE - endpoints.length));
      const relabel = diffMaps(slice.labels, { ...slice.labels, ...labels });
      const same = isDeepStrictEqual([endpoints, ports, relabel], [slice.endpoints, slice.ports, {}]);
      if (endpoints.length === 0) plan.remove.push(slice);
      else if (!same) plan.update.push({ slice, patch: { metadata: { labels: relabel }, ports, endpoints } });
    }
    // Fixed names, so that a create whose answer was lost cannot leave a twin.
    for (let serial = 0; rest.length > 0; serial++) {
      const name = `${service.name}-${service.uid.slice(0, 5)}-${family.toLowerCase()}-${serial}`;
      if (names.has(name)) continue;
      const owner = { apiVersion: 'v1', kind: 'Service', name: service.name, uid: service.uid, controller: true };
      plan.create.push({
        apiVersion: 'discovery.k8s.io/v1',
        kind: 'EndpointSlice',
        metadata: { name, labels, ownerReferences: [owner] },
        addressType: family,
        ports,
        endpoints: rest.splice(0, SLICE_SIZE),
      });
    }
  }
  return plan;
}
