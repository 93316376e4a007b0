import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import type { Resource } from '../../informers/api/resource.ts';
import type { Current } from '../../informers/cache/freshness.ts';
import type { RawObject } from '../../informers/cache/store.ts';

/** The Go controller's Lease, and so ours by default. */
export const UPSTREAM_LEASE = { namespace: 'kube-system', name: 'cloud-controller-manager' };
/** In a holder's identity, tells this controller from the Go one. */
export const IDENTITY_MARK = '_kubevirt-ccm-';
export const newIdentity = (): string => `${hostname()}${IDENTITY_MARK}${randomUUID()}`;

/** Kept whole and sent back whole, since the usual role for a Lease allows `update` and not `patch`. */
export interface Lease extends RawObject {
  spec?: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    acquireTime?: string;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

export const leasesIn = (namespace: string): Resource => ({
  group: 'coordination.k8s.io',
  version: 'v1',
  plural: 'leases',
  namespace,
});

const microTime = (wall: number): string => new Date(wall).toISOString().replace('Z', '000Z');

export function renewed(lease: Lease, identity: string, duration: number, wall: number): Lease {
  const { spec } = lease;
  const takeover = spec?.holderIdentity !== identity && {
    holderIdentity: identity,
    acquireTime: microTime(wall),
    leaseTransitions: spec ? (spec.leaseTransitions ?? 0) + 1 : 0,
  };
  const leaseDurationSeconds = Math.ceil(duration / 1000);
  return { ...lease, spec: { ...spec, ...takeover, leaseDurationSeconds, renewTime: microTime(wall) } };
}

/** The Lease given up, or nothing unless it is ours at this moment. */
export function released(
  { found: lease }: Current<{ found?: Lease }>,
  identity: string,
  wall: number,
): Lease | undefined {
  if (lease?.spec?.holderIdentity !== identity) return undefined;
  return { ...lease, spec: { ...lease.spec, holderIdentity: '', leaseDurationSeconds: 1, renewTime: microTime(wall) } };
}
