import { Counter, exponentialBuckets, Gauge, Histogram, Registry } from 'prom-client';
import { onAbort } from '../../informers/clock.ts';

interface QueueState {
  readonly depth: number;
  runningFor(): number[];
}

/** What a work queue reports; times are milliseconds. */
export interface QueueMetrics {
  track(queue: QueueState, until: AbortSignal): void;
  added(): void;
  retried(): void;
  waited(ms: number): void;
  worked(ms: number): void;
}

/** The Go controller's are 1, 4, 16, 64, 256 and 1024, so its dashboards keep working. */
const TAINT_BUCKETS = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64, 256, 1024];
const QUEUE_BUCKETS = exponentialBuckets(1e-8, 10, 10).map((bound) => Number(bound.toPrecision(1)));

/** Every metric, in a registry of its own. Gauges start each scrape empty, and their owners fill them in `onScrape`. */
export class Metrics {
  readonly registry = new Registry();
  private readonly gauges: Gauge[] = [];
  private readonly collectors = new Set<() => void>();
  private readonly queues = new Map<QueueState, string>();

  readonly taintDelay = this.histogram(
    'node_controller_cloud_provider_taint_removal_delay_seconds',
    "Seconds from a Node's creation to the removal of its taint.",
    TAINT_BUCKETS,
  );
  readonly slowestTaintDelay = this.gauge(
    'kubevirt_ccm_slowest_taint_removal_seconds',
    'The slowest taint removal by this process in the last 15 minutes.',
  );
  readonly uninitialized = this.gauge('kubevirt_ccm_uninitialized_nodes', 'Nodes that still have the taint.', 'reason');
  readonly longestWait = this.gauge('kubevirt_ccm_longest_wait_seconds', 'The longest wait for each reason.', 'reason');
  readonly oldestUninitialized = this.gauge(
    'kubevirt_ccm_oldest_uninitialized_node_age_seconds',
    'How long the oldest Node with the taint has waited.',
  );
  readonly drift = this.gauge(
    'kubevirt_ccm_topology_drift_nodes',
    'Nodes whose labels differ from their host and stay so.',
  );
  readonly resyncs = this.counter(
    'kubevirt_ccm_node_resyncs_total',
    'Corrections to Nodes after their initialisation.',
  );
  readonly deletions = this.counter('kubevirt_ccm_node_deletions_total', 'Nodes deleted because their VM is gone.');
  readonly deletionsHeld = this.gauge('kubevirt_ccm_node_deletions_held', 'Nodes kept though no VM is found for them.');
  readonly maintenance = this.gauge('kubevirt_ccm_maintenance_nodes', 'Nodes in host maintenance.', 'reason');
  readonly drainsBlocked = this.gauge('kubevirt_ccm_drains_blocked', 'Nodes whose drain is blocked by a Pod.');
  readonly loadBalancers = this.gauge('kubevirt_ccm_load_balancers', 'LoadBalancer Services.', 'state');
  readonly loadBalancersDiffering = this.gauge(
    'kubevirt_ccm_load_balancers_differing',
    "Infra Services that keep a value other than the tenant's.",
  );
  readonly loadBalancersOrphaned = this.gauge(
    'kubevirt_ccm_load_balancers_orphaned',
    'Infra Services that no tenant Service claims.',
  );
  readonly leader = this.gauge('leader_election_master_status', '1 on the leader, 0 on a standby.', 'name');
  readonly apiUp = this.gauge('kubevirt_ccm_api_server_up', '0 while an API server is away.', 'api');
  readonly informerSynced = this.gauge('kubevirt_ccm_informer_synced', '1 once a cache is filled.', 'api', 'resource');
  readonly informerContact = this.gauge(
    'kubevirt_ccm_informer_last_contact_timestamp_seconds',
    'When a cache was last known to follow its server.',
    'api',
    'resource',
  );
  readonly requests = this.counter('rest_client_requests_total', 'Requests to API servers.', 'code', 'method', 'host');

  private readonly queueDepth = this.gauge('workqueue_depth', 'Keys waiting for a worker.', 'name');
  private readonly queueUnfinished = this.gauge(
    'workqueue_unfinished_work_seconds',
    'Seconds spent so far by running reconciles.',
    'name',
  );
  private readonly queueLongest = this.gauge(
    'workqueue_longest_running_processor_seconds',
    'Seconds spent by the longest running reconcile.',
    'name',
  );
  private readonly queueAdds = this.counter('workqueue_adds_total', 'Keys queued.', 'name');
  private readonly queueRetries = this.counter('workqueue_retries_total', 'Reconciles that failed.', 'name');
  private readonly queueWait = this.histogram(
    'workqueue_queue_duration_seconds',
    'Seconds that keys waited for a worker.',
    QUEUE_BUCKETS,
    'name',
  );
  private readonly queueWork = this.histogram(
    'workqueue_work_duration_seconds',
    'Seconds that reconciles took.',
    QUEUE_BUCKETS,
    'name',
  );

  constructor(version: string) {
    // prom-client's default set samples the event loop a hundred times a second, which an idle process should not.
    const build = this.gauge('kubevirt_ccm_build_info', 'Always 1.', 'version');
    const memory = this.gauge('process_resident_memory_bytes', 'Resident memory in bytes.');
    const start = this.gauge('process_start_time_seconds', 'When the process started.');
    const cpu = this.counter('process_cpu_seconds_total', 'User and system CPU time.');
    this.collectors.add(() => {
      const { user, system } = process.cpuUsage();
      build.set({ version }, 1);
      memory.set(process.memoryUsage.rss());
      start.set(performance.timeOrigin / 1000);
      cpu.reset();
      cpu.inc((user + system) / 1e6);
      for (const [queue, name] of this.queues) {
        const seconds = queue.runningFor().map((ms) => ms / 1000);
        this.queueDepth.set({ name }, queue.depth);
        this.queueUnfinished.set(
          { name },
          seconds.reduce((sum, each) => sum + each, 0),
        );
        this.queueLongest.set({ name }, Math.max(0, ...seconds));
      }
    });
  }

  /** The milliseconds for which the longest running reconcile of any queue has run. */
  get longestReconcile(): number {
    return Math.max(0, ...[...this.queues.keys()].flatMap((queue) => queue.runningFor()));
  }

  onScrape(until: AbortSignal, collect: () => void): void {
    this.collectors.add(collect);
    onAbort(until, () => this.collectors.delete(collect));
  }

  render(): Promise<string> {
    for (const gauge of this.gauges) gauge.reset();
    for (const collect of this.collectors) collect();
    return this.registry.metrics();
  }

  queue(name: string): QueueMetrics {
    const labels = { name };
    this.queueAdds.inc(labels, 0);
    this.queueRetries.inc(labels, 0);
    return {
      track: (queue, until) => {
        this.queues.set(queue, name);
        onAbort(until, () => this.queues.delete(queue));
      },
      added: () => this.queueAdds.inc(labels),
      retried: () => this.queueRetries.inc(labels),
      waited: (ms) => this.queueWait.observe(labels, ms / 1000),
      worked: (ms) => this.queueWork.observe(labels, ms / 1000),
    };
  }

  private gauge(name: string, help: string, ...labelNames: string[]): Gauge {
    const gauge = new Gauge({ name, help, labelNames, registers: [this.registry] });
    this.gauges.push(gauge);
    return gauge;
  }

  private counter(name: string, help: string, ...labelNames: string[]): Counter {
    return new Counter({ name, help, labelNames, registers: [this.registry] });
  }

  private histogram(name: string, help: string, buckets: number[], ...labelNames: string[]): Histogram {
    return new Histogram({ name, help, buckets, labelNames, registers: [this.registry] });
  }
}
