import { FOLLOW, type Permission } from '../../informers/api/access.ts';
import { CLUSTER_API } from '../../providers/cluster-api.ts';
import { EVENT_PERMISSION } from '../runtime/events.ts';
import { leasesIn } from '../runtime/lease.ts';
import { REPORTS } from './reports/report.ts';

/** What a fleet needs in every namespace, besides what its tenants' controllers do. */
export const FLEET_PERMISSIONS: readonly Permission[] = [
  { group: CLUSTER_API, version: '*', plural: 'clusters', verbs: ['get', ...FOLLOW] },
  // A Cluster in a namespace that no profile allows is told so by an Event.
  EVENT_PERMISSION,
  { ...REPORTS, verbs: ['get', ...FOLLOW, 'create', 'patch', 'delete'] },
];

/** In its own namespace. Each Deployment has a Lease, whose name follows from its selector. */
export const FLEET_LEASE_PERMISSIONS: readonly Permission[] = [
  { ...leasesIn(''), verbs: ['get', ...FOLLOW, 'create', 'update'] },
];
