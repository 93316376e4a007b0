// A VM's preferred terms are one field to server-side apply. Whoever last changed it owns all of it, and anyone else's
// apply then fails with a conflict. So we leave a list that is applied, and own none that we write.
import type { V1ManagedFieldsEntry } from '@kubernetes/client-node';
import type { RawObject } from '../../../informers/cache/store.ts';
import type { Patch } from '../../../informers/cache/writer.ts';
import manifest from '../../../package.json' with { type: 'json' };
import { PREFERRED } from '../../names.ts';
import { fields } from '../../untrusted.ts';

/** Who has a say in a VM's preferred terms. */
export interface Owners {
  /** Its owner sets its preferred terms by server-side apply, so we add none. */
  applied: boolean;
  /** The server takes us for the owner of those terms, which would make an apply of them fail. */
  holdsTerms: boolean;
}

const PATH = ['spec', 'template', 'spec', 'affinity', 'nodeAffinity', PREFERRED];

const ownsTerms = ({ fieldsV1 }: V1ManagedFieldsEntry): boolean =>
  PATH.reduce<unknown>((part, name) => fields(part)[`f:${name}`], fieldsV1) !== undefined;
/** The server names a manager after its user agent. */
const isOurs = ({ manager }: V1ManagedFieldsEntry): boolean => manager === manifest.name;

export function ownersOfTerms({ metadata }: RawObject): Owners {
  const owners = metadata?.managedFields?.filter(ownsTerms) ?? [];
  return { applied: owners.some(({ operation }) => operation === 'Apply'), holdsTerms: owners.some(isOurs) };
}

/** It has to be a write of its own, since one that changes the terms makes us their owner again. */
export function planDisowning(vm: RawObject): Patch | undefined {
  if (!ownersOfTerms(vm).holdsTerms) return undefined;
  const others = vm.metadata?.managedFields?.filter((entry) => !isOurs(entry)) ?? [];
  // The server ignores an empty list, and takes one empty entry for it.
  return { metadata: { managedFields: others.length > 0 ? others : [{}] } };
}
