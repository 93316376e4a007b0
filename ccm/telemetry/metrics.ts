import { Counter, exponentialBuckets, Gauge, Histogram, Registry } from 'prom-client';
import { onAbort } from '../../informers/clock.ts';
import {
  counter,
  gauge,
  histogram,
  type Meter,
  type Metric,
  type MetricLabels,
  type QueueMetrics,
  type QueueState,
  type SetGauge,
} from './meter.ts';

const QUEUE_BUCKETS = exponentialBuckets(1e-8, 10, 10).map((bound) => Number(bound.toPrecision(1)));

const QUEUE = {
  depth: gauge('workqueue_depth', 'Keys waiting for a worker.', 'name'),
  unfinished: gauge('workqueue_unfinished_work_seconds', 'Seconds spent so far by running reconciles.', 'name'),
  longest: gauge(
    'workqueue_longest_running_processor_seconds',
    'Seconds spent by the longest running reconcile.',
    'name',
  ),
  adds: counter('workqueue_adds_total', 'Keys queued.', 'name'),
  retries: counter('workqueue_retries_total', 'Reconciles that failed.', 'name'),
  wait: histogram('workqueue_queue_duration_seconds', 'Seconds that keys waited for a worker.', QUEUE_BUCKETS, 'name'),
  work: histogram('workqueue_work_duration_seconds', 'Seconds that reconciles took.', QUEUE_BUCKETS, 'name'),
};

// prom-client's default set samples the event loop a hundred times a second, which an idle process should not.
const PROCESS = {
  build: gauge('kubevirt_ccm_build_info', 'Always 1.', 'version'),
  memory: gauge('process_resident_memory_bytes', 'Resident memory in bytes.'),
  start: gauge('process_start_time_seconds', 'When the process started.'),
  cpu: counter('process_cpu_seconds_total', 'User and system CPU time.'),
  dropped: counter('kubevirt_ccm_log_lines_dropped_total', 'Log lines dropped because nobody read them.'),
};

export interface MetricsOptions {
  version: string;
  /** All that may be reported. One without labels shows 0 until it is. */
  metrics: readonly Metric[];
  /** Labels that one of those may have besides its own. */
  extraLabels?: (metric: Metric) => readonly string[];
  log?: { readonly dropped?: number };
}

/** The process's metrics, in a registry of their own. */
export class Metrics implements Meter {
  readonly registry = new Registry();
  private readonly gauges = new Map<Metric, Gauge>();
  private readonly counters = new Map<Metric, Counter>();
  private readonly histograms = new Map<Metric, Histogram>();
  private readonly measures = new Set<(set: SetGauge) => void>();
  private readonly queues = new Map<QueueState, string>();

  constructor(private readonly options: MetricsOptions) {
    for (const metric of [...options.metrics, ...Object.values(QUEUE), ...Object.values(PROCESS)]) {
      const { kind, name, help, labelNames, buckets = [] } = metric;
      const extra = (options.metrics.includes(metric) && options.extraLabels?.(metric)) || [];
      const common = { name, help, labelNames: [...extra, ...labelNames], registers: [this.registry] };
      if (kind === 'gauge') this.gauges.set(metric, new Gauge(common));
      else if (kind === 'counter') this.counters.set(metric, new Counter(common));
      else this.histograms.set(metric, new Histogram({ ...common, buckets: [...buckets] }));
    }
  }

  /** The milliseconds for which the longest running reconcile of any queue has run. */
  get longestReconcile(): number {
    return Math.max(0, ...[...this.queues.keys()].flatMap((queue) => queue.runningFor()));
  }

  count(metric: Metric<'counter'>, labels: MetricLabels = {}): void {
    registered(this.counters, metric).inc(labels);
  }

  /** Gives a counter a series, from 0, for as long as the signal lasts. */
  keep(metric: Metric<'counter'>, labels: MetricLabels, until: AbortSignal): void {
    const instrument = registered(this.counters, metric);
    instrument.inc(labels, 0);
    onAbort(until, () => instrument.remove(labels));
  }

  observe(metric: Metric<'histogram'>, value: number, labels: MetricLabels = {}): void {
    registered(this.histograms, metric).observe(labels, value);
  }

  onScrape(until: AbortSignal, measure: (set: SetGauge) => void): void {
    this.measures.add(measure);
    onAbort(until, () => this.measures.delete(measure));
  }

  queue(name: string): QueueMetrics {
    const labels = { name };
    const [adds, retries] = [registered(this.counters, QUEUE.adds), registered(this.counters, QUEUE.retries)];
    const [wait, work] = [registered(this.histograms, QUEUE.wait), registered(this.histograms, QUEUE.work)];
    adds.inc(labels, 0);
    retries.inc(labels, 0);
    return {
      track: (queue, until) => {
        this.queues.set(queue, name);
        onAbort(until, () => this.queues.delete(queue));
      },
      added: () => adds.inc(labels),
      retried: () => retries.inc(labels),
      waited: (ms) => wait.observe(labels, ms / 1000),
      worked: (ms) => work.observe(labels, ms / 1000),
    };
  }

  render(): Promise<string> {
    const set: SetGauge = (metric, value, labels = {}) => registered(this.gauges, metric).set(labels, value);
    for (const [{ sparse }, each] of this.gauges) {
      each.reset();
      if (sparse) each.remove({});
    }
    this.measureProcess(set);
    this.measureQueues(set);
    for (const measure of this.measures) measure(set);
    return this.registry.metrics();
  }

  private measureProcess(set: SetGauge): void {
    const { version, log } = this.options;
    const total = (metric: Metric<'counter'>, value: number): void => {
      registered(this.counters, metric).reset();
      registered(this.counters, metric).inc(value);
    };
    const { user, system } = process.cpuUsage();
    total(PROCESS.cpu, (user + system) / 1e6);
    total(PROCESS.dropped, log?.dropped ?? 0);
    set(PROCESS.build, 1, { version });
    set(PROCESS.memory, process.memoryUsage.rss());
    set(PROCESS.start, performance.timeOrigin / 1000);
  }

  /** Queues of one name, as a fleet has one for each tenant, are reported together. */
  private measureQueues(set: SetGauge): void {
    const totals = new Map<string, { depth: number; unfinished: number; longest: number }>();
    for (const [queue, name] of this.queues) {
      const total = totals.get(name) ?? { depth: 0, unfinished: 0, longest: 0 };
      totals.set(name, total);
      total.depth += queue.depth;
      for (const ms of queue.runningFor()) {
        total.unfinished += ms / 1000;
        total.longest = Math.max(total.longest, ms / 1000);
      }
    }
    for (const [name, { depth, unfinished, longest }] of totals) {
      set(QUEUE.depth, depth, { name });
      set(QUEUE.unfinished, unfinished, { name });
      set(QUEUE.longest, longest, { name });
    }
  }
}

function registered<T>(instruments: ReadonlyMap<Metric, T>, metric: Metric): T {
  const instrument = instruments.get(metric);
  if (!instrument) throw new Error(`the metric ${metric.name} is not in its controller's descriptor`);
  return instrument;
}
