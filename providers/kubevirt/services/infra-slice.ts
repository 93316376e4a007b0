import type { DiscoveryV1EndpointPort, V1Endpoint, V1EndpointSlice } from '@kubernetes/client-node';
import { identify, type Stored } from '../../../informers/cache/store.ts';
import { OWN_PREFIX } from '../../names.ts';
import { SERVICE_NAME_LABEL } from '../../service-api.ts';
import type { Labels } from '../../terms.ts';

export const MANAGED_BY_LABEL = 'endpointslice.kubernetes.io/managed-by';
/** The Go controller's name, so that each can take over the other's slices. */
export const MANAGER = 'kubevirt-eps-controller';
/** JSON: a `Note` for each `targetRef.uid` that needs one. */
export const NOTES_ANNOTATION = `${OWN_PREFIX}endpoints`;

/** What decides how long an endpoint's address is remembered. An endpoint itself has no room for it. */
export interface Note {
  /** Off the pod network: the VMI's name, by which its successor inherits the address. */
  vmi?: string;
  /** On it: the wall time at which the VMI was seen on another host, still with this address. */
  moved?: number;
}

export interface InfraSlice extends Stored {
  labels: Labels;
  ownerUid?: string;
  family: string;
  ports: readonly DiscoveryV1EndpointPort[];
  endpoints: readonly V1Endpoint[];
  notes: ReadonlyMap<string, Note>;
}

/** A damaged record reads as an empty one. */
function parseNotes(text = '{}'): Map<string, Note> {
  try {
    const entries = Object.entries(JSON.parse(text) as Record<string, Record<string, unknown>>);
    return new Map(
      entries.map(([uid, { vmi, moved }]) => [
        uid,
        typeof vmi === 'string' ? { vmi } : { moved: typeof moved === 'number' ? moved : 0 },
      ]),
    );
  } catch {
    return new Map();
  }
}

export const formatNotes = (notes: ReadonlyMap<string, Note>): string | undefined =>
  notes.size > 0 ? JSON.stringify(Object.fromEntries(notes)) : undefined;

export function trimInfraSlice(raw: V1EndpointSlice): InfraSlice {
  return {
    ...identify(raw),
    labels: raw.metadata?.labels ?? {},
    ownerUid: raw.metadata?.ownerReferences?.find((owner) => owner.kind === 'Service')?.uid,
    family: raw.addressType,
    ports: raw.ports ?? [],
    endpoints: Array.isArray(raw.endpoints) ? raw.endpoints : [],
    notes: parseNotes(raw.metadata?.annotations?.[NOTES_ANNOTATION]),
  };
}

export const serviceNameOf = (slice: InfraSlice): string[] => [slice.labels[SERVICE_NAME_LABEL] ?? ''];

/** An endpoint together with its note. */
export interface Entry {
  endpoint: V1Endpoint;
  note?: Note;
}

export const entriesOf = ({ endpoints, notes }: InfraSlice): Entry[] =>
  endpoints.map((endpoint) => ({ endpoint, note: notes.get(endpoint.targetRef?.uid ?? '') }));

export const notesOf = (entries: readonly Entry[]): Map<string, Note> =>
  new Map(entries.flatMap(({ endpoint, note }) => (note ? [[endpoint.targetRef?.uid ?? '', note] as const] : [])));
