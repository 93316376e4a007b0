import { OWN_PREFIX } from '../../providers/names.ts';
import type { Labels } from '../../providers/terms.ts';

// What we did to a Node is recorded on it, so that a restart or another replica can undo exactly that.
// Every later release must read these as they are. A tenant can edit them, and so mislead us about its own Node only.

/** `true`, or `without-host` until the host's labels have followed. */
export const INITIALIZED_RECORD = `${OWN_PREFIX}initialized`;
/** A list of label keys. */
export const LABELS_RECORD = `${OWN_PREFIX}labels`;
/** A list of `key:effect`. */
export const TAINTS_RECORD = `${OWN_PREFIX}taints`;
/** A list of `cordon` and `taint=key`. */
export const MAINTENANCE_RECORD = `${OWN_PREFIX}maintenance`;

export function readList(node: { annotations: Labels }, record: string): Set<string> {
  return new Set(node.annotations[record]?.match(/[^\s,]+/g));
}

/** The annotation patch that makes a record hold these entries; empty if it already does. */
export function writeList(
  node: { annotations: Labels },
  record: string,
  entries: Iterable<string>,
): Record<string, string | null> {
  const text = [...entries].sort().join(',');
  return text === (node.annotations[record] ?? '') ? {} : { [record]: text || null };
}
