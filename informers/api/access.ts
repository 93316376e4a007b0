import type { V1SelfSubjectAccessReview } from '@kubernetes/client-node';
import type { Api } from './api.ts';
import { pathOf, type Resource } from './resource.ts';

export interface Access extends Resource {
  verb: string;
  subresource?: string;
  name?: string;
}

/** What a feature needs on one resource. */
export interface Permission extends Omit<Access, 'verb'> {
  verbs: readonly string[];
  /** What is lost without it, if the feature works all the same. */
  optional?: string;
}

/** Asks the server whether our credentials may do something. Every authenticated user may ask, and nothing is stored. */
export async function mayI(api: Pick<Api, 'request'>, access: Access, signal: AbortSignal): Promise<boolean> {
  const { plural: resource, ...rest } = access;
  const review = await api.request<V1SelfSubjectAccessReview>({
    method: 'POST',
    path: pathOf({ group: 'authorization.k8s.io', version: 'v1', plural: 'selfsubjectaccessreviews' }),
    body: { spec: { resourceAttributes: { resource, ...rest } } },
    signal,
  });
  return review.status?.allowed === true;
}

/** To follow a collection, and to make guarded writes to it as well. */
export const FOLLOW = ['list', 'watch'];
export const EDIT = ['get', ...FOLLOW, 'patch'];

/** The same permissions, with one entry for each target. */
export function merged(permissions: readonly Permission[]): Permission[] {
  const byTarget = new Map<string, Permission>();
  for (const permission of permissions) {
    const { group, plural, subresource, namespace, name, optional } = permission;
    const target = JSON.stringify([group, plural, subresource, namespace, name, optional]);
    const verbs = [...new Set([...(byTarget.get(target)?.verbs ?? []), ...permission.verbs])];
    byTarget.set(target, { ...permission, verbs });
  }
  return [...byTarget.values()];
}
