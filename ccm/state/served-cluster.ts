import type { ClusterVms } from '../../providers/kubevirt/cluster-vms.ts';
import type { TenantSettings } from '../config/settings.ts';
import type { Report } from '../runtime/effects.ts';
import type { Ties } from './ties.ts';

/** A Cluster as the webhooks see it. They answer for it whether or not its tenant can be reached. */
export interface ServedCluster {
  settings: TenantSettings;
  vms: ClusterVms;
  /** By the infra cluster's clock. */
  time(): number;
  /** This replica has only just begun to serve it, and has yet to try to connect. */
  connecting?: boolean;
  /** Absent while this replica is not connected to it. */
  tenant?: {
    ties?: Ties;
    /** Who holds its Lease: a replica of ours, another controller, or nobody that we know of. */
    leader: 'ours' | 'other' | 'none';
    report: (report: Report) => void;
  };
}
