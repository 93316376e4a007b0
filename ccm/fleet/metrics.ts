import { onAbort } from '../../informers/clock.ts';
import { contained } from '../../informers/crashes.ts';
import type { TenantName } from '../config/profile.ts';
import { API_METRICS } from '../telemetry/api-metrics.ts';
import {
  gauge,
  type Meter,
  type Metric,
  type MetricLabels,
  type QueueMetrics,
  type QueueState,
  type SetGauge,
} from '../telemetry/meter.ts';
import type { Metrics } from '../telemetry/metrics.ts';
import { TENANT_METRICS } from '../tenant/tenant.ts';

export const FLEET_METRICS = {
  tenant: gauge('kubevirt_ccm_fleet_tenant', '1 for the state that a labelled Cluster is in.', 'profile', 'state'),
  orphans: gauge('kubevirt_ccm_fleet_orphaned_load_balancers', 'Infra Services whose Cluster and VMs are gone.'),
  budget: gauge('kubevirt_ccm_fleet_budget_used_ratio', "The part of its memoryBudget that a tenant's caches take."),
};

export const TENANT_LABELS = ['tenant_namespace', 'tenant_cluster'];

export const tenantLabels = ({ namespace, name }: TenantName): MetricLabels => ({
  tenant_namespace: namespace,
  tenant_cluster: name,
});

/** Histograms, and counters with labels of their own, would be too many series for each tenant. They are totals. */
export const isPerTenant = ({ kind, labelNames }: Metric): boolean =>
  kind === 'gauge' || (kind === 'counter' && labelNames.length === 0);

const isCounter = (metric: Metric): metric is Metric<'counter'> => metric.kind === 'counter';

/** What `run` reports and a tenant of the fleet does not, to keep to about 40 series. */
const isSpared = (metric: Metric, value: number, labels: MetricLabels): boolean =>
  metric === API_METRICS.synced || (value === 0 && 'reason' in labels);

/** One tenant's part in the process's metrics. Its series go when the signal aborts. */
export class TenantMeter implements Meter {
  private readonly labels: MetricLabels;
  private readonly queues = new Set<QueueState>();

  constructor(
    private readonly metrics: Metrics,
    tenant: TenantName,
    private readonly signal: AbortSignal,
  ) {
    this.labels = tenantLabels(tenant);
    for (const metric of TENANT_METRICS.filter(isCounter).filter(isPerTenant))
      metrics.keep(metric, this.labels, signal);
  }

  /** The milliseconds for which its longest running reconcile has run. */
  get longestReconcile(): number {
    return Math.max(0, ...[...this.queues].flatMap((queue) => queue.runningFor()));
  }

  count(metric: Metric<'counter'>, labels?: MetricLabels): void {
    if (metric === API_METRICS.requests) this.metrics.count(metric, { ...labels, host: 'tenants' });
    else if (!isPerTenant(metric)) this.metrics.count(metric, labels);
    else if (!this.signal.aborted) this.metrics.count(metric, this.labels);
  }

  observe(metric: Metric<'histogram'>, value: number): void {
    this.metrics.observe(metric, value);
  }

  onScrape(until: AbortSignal, measure: (set: SetGauge) => void): void {
    this.metrics.onScrape(until, (set) => {
      const own: SetGauge = (metric, value, labels = {}) => {
        if (!isSpared(metric, value, labels)) set(metric, value, { ...labels, ...this.labels });
      };
      contained(this.signal, () => measure(own));
    });
  }

  queue(name: string): QueueMetrics {
    const totals = this.metrics.queue(name);
    return {
      ...totals,
      track: (queue, until) => {
        totals.track(queue, until);
        this.queues.add(queue);
        onAbort(until, () => this.queues.delete(queue));
      },
    };
  }
}
