import { counter, gauge, histogram } from '../../telemetry/meter.ts';

/** The Go controller's are 1, 4, 16, 64, 256 and 1024, so its dashboards keep working. */
const TAINT_BUCKETS = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64, 256, 1024];

export const NODE_METRICS = {
  taintDelay: histogram(
    'node_controller_cloud_provider_taint_removal_delay_seconds',
    "Seconds from a Node's creation to the removal of its taint.",
    TAINT_BUCKETS,
  ),
  slowest: gauge(
    'kubevirt_ccm_slowest_taint_removal_seconds',
    'The slowest taint removal by this process in the last 15 minutes.',
  ),
  uninitialized: gauge('kubevirt_ccm_uninitialized_nodes', 'Nodes that still have the taint.', 'reason'),
  longestWait: gauge('kubevirt_ccm_longest_wait_seconds', 'The longest wait for each reason.', 'reason'),
  oldest: gauge(
    'kubevirt_ccm_oldest_uninitialized_node_age_seconds',
    'How long the oldest Node with the taint has waited.',
  ),
  drift: gauge('kubevirt_ccm_topology_drift_nodes', 'Nodes whose labels differ from their host and stay so.'),
  resyncs: counter('kubevirt_ccm_node_resyncs_total', 'Corrections to Nodes after their initialisation.'),
};
