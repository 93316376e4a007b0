import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import type { RawObject } from '../../informers/cache/store.ts';
import { OWN_PREFIX } from '../names.ts';

// What placement and host drains record on a VM, or on a VMI that has none. A tenant cannot write there. Times are Unix
// milliseconds by the infra cluster's clock, and a damaged record reads as none.

export const RECORD_KEYS = { placement: `${OWN_PREFIX}placement`, hold: `${OWN_PREFIX}hold` };
/** The operator's, on a VMI: its value is the host that the VM may leave at once. */
export const LEAVE_ANNOTATION = `${OWN_PREFIX}leave`;

const placement = z.object({
  /** Its host's zone; or the one that it left, while that is needed. */
  zone: z.string().optional(),
  /** When its last migration back to that zone found room. */
  returnedAt: z.number().optional(),
  /** The first and the last target that found no room while it was confined on this host. */
  noRoom: z.object({ host: z.string(), since: z.number(), last: z.number() }).optional(),
});

const hold = z.object({
  /** The UID of the VMI that is evicted, and its host. */
  vmi: z.string(),
  host: z.string(),
  /** Whether the host was cordoned at the first request, and how many of the cluster's VMs it had. */
  cordoned: z.boolean(),
  peers: z.number(),
  /** Its Node, and the boot ID that the Node had. */
  node: z.string().optional(),
  bootID: z.string().optional(),
  since: z.number(),
  /** `hostDrain.maxWait` after that, as it was set then. */
  until: z.number(),
  askedAt: z.number(),
  reason: z.string(),
  /** To follow "waiting for". */
  detail: z.string(),
  /** Since when nothing has shown that the wait can succeed. */
  futileSince: z.number().optional(),
  /** It has the tenant's turn, and its Node is to be drained. */
  turn: z.boolean().optional(),
  releasedAt: z.number().optional(),
  /** It was let go by the deadline or the annotation. */
  forced: z.boolean().optional(),
  /** Its Node was open then, so a cordon since is the platform's, and ours to lift. */
  wasOpen: z.boolean().optional(),
});

export type PlacementRecord = z.output<typeof placement>;
export type Hold = z.output<typeof hold>;

export interface VmRecords {
  placement?: PlacementRecord;
  hold?: Hold;
}

function read<T>(schema: z.ZodType<T>, json: string | undefined): T | undefined {
  try {
    return json === undefined ? undefined : schema.parse(JSON.parse(json));
  } catch {
    return undefined;
  }
}

export function recordsOn({ metadata }: RawObject): VmRecords & { leave?: string } {
  const annotations = metadata?.annotations ?? {};
  const all = {
    placement: read(placement, annotations[RECORD_KEYS.placement]),
    hold: read(hold, annotations[RECORD_KEYS.hold]),
    leave: annotations[LEAVE_ANNOTATION],
  };
  return Object.fromEntries(Object.entries(all).filter(([, value]) => value !== undefined));
}

const written = (record: object | undefined): unknown => JSON.parse(JSON.stringify(record ?? {}));
export const isSameRecord = (a: object | undefined, b: object | undefined): boolean =>
  isDeepStrictEqual(written(a), written(b));
