// What the rest of the code knows of metrics. Each is defined as plain data beside the code that reports it.

export interface Metric<Kind extends 'gauge' | 'counter' | 'histogram' = 'gauge' | 'counter' | 'histogram'> {
  kind: Kind;
  name: string;
  help: string;
  labelNames: readonly string[];
  buckets?: readonly number[];
  /** It has no series while it is not set, where others without labels show 0. */
  sparse?: true;
}

export type MetricLabels = Readonly<Record<string, string>>;

export function gauge(name: string, help: string, ...labelNames: string[]): Metric<'gauge'> {
  return { kind: 'gauge', name, help, labelNames };
}

/** For a count that may not be known, which must not read as 0 then. */
export const sparseGauge = (name: string, help: string): Metric<'gauge'> => ({ ...gauge(name, help), sparse: true });

export function counter(name: string, help: string, ...labelNames: string[]): Metric<'counter'> {
  return { kind: 'counter', name, help, labelNames };
}

export function histogram(
  name: string,
  help: string,
  buckets: readonly number[],
  ...labelNames: string[]
): Metric<'histogram'> {
  return { kind: 'histogram', name, help, labelNames, buckets };
}

/** Gauges start each scrape empty, and can be set only during one. */
export type SetGauge = (metric: Metric<'gauge'>, value: number, labels?: MetricLabels) => void;

export interface QueueState {
  readonly depth: number;
  /** For how many milliseconds each running reconcile has run. */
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

export interface Meter {
  count(metric: Metric<'counter'>, labels?: MetricLabels): void;
  observe(metric: Metric<'histogram'>, value: number, labels?: MetricLabels): void;
  /** `measure` must change nothing. */
  onScrape(until: AbortSignal, measure: (set: SetGauge) => void): void;
  queue(name: string): QueueMetrics;
}
