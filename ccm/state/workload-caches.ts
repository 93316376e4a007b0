import { concatMap, first, Subject } from 'rxjs';
import { FOLLOW, type Permission } from '../../informers/api/access.ts';
import { MemoryBudget } from '../../informers/cache/memory-budget.ts';
import { identify, type Change, type RawObject, type Stored } from '../../informers/cache/store.ts';
import { isFilled, isLoading, type CacheStatus, type View } from '../../informers/cache/view.ts';
import { childOf, sleep } from '../../informers/clock.ts';
import { inBackground } from '../../informers/crashes.ts';
import { mergeLasting } from '../../informers/merge.ts';
import { subscribeUntil } from '../../informers/until.ts';
import { PODS } from '../../providers/service-api.ts';
import { labelsIn } from '../../providers/untrusted.ts';
import { readBudget, type DisruptionBudget } from '../scheduling/disruption-budget.ts';
import type { Effort } from '../scheduling/effort.ts';
import { Layout } from '../scheduling/layout.ts';
import { readPod, type Pod } from '../scheduling/pod.ts';
import type { Labelled } from '../scheduling/selector.ts';
import { Shapes } from '../scheduling/shapes.ts';
import type { Snapshot } from '../scheduling/stranded.ts';
import { readVolume, type Volume } from '../scheduling/volume.ts';
import {
  BUDGET_INDEXES,
  indexed,
  POD_INDEXES,
  VOLUME_INDEXES,
  Workloads,
  type Contents,
  type PodIndex,
} from '../scheduling/workloads.ts';
import type { SharedCache, TenantContext } from './context.ts';
import { hostLabelsUnder, recordedPolicy } from './moving.ts';
import type { NodePolicy } from './node-policy.ts';
import { tenantNodes, type Nodes } from './nodes.ts';
import { Pace } from './pace.ts';
import { isUninitialized } from './tenant-node.ts';

export const VOLUMES = { group: '', version: 'v1', plural: 'persistentvolumes' };
const BUDGETS = { group: 'policy', version: 'v1', plural: 'poddisruptionbudgets' };
export const NAMESPACES = { group: '', version: 'v1', plural: 'namespaces' };

export const WORKLOAD_PERMISSIONS: readonly Permission[] = [
  { ...PODS, verbs: FOLLOW, optional: 'stranded Pods and lost spread are not reported' },
  { ...VOLUMES, verbs: FOLLOW, optional: 'stranded volumes are not reported' },
  { ...NAMESPACES, verbs: FOLLOW, optional: 'anti-affinities that select namespaces by label are not judged' },
  { ...BUDGETS, verbs: FOLLOW, optional: 'it is not known which drains a disruption budget would block' },
];

/** Outside a fleet. It leaves room under the chart's memory limit. */
const MOST_BYTES = 192 << 20;
const RETRY_AFTER_OVERFLOW = 600_000;
/** A page of whole Pods is held while it is parsed, and the heap keeps the size that it once needed. */
const PAGE_SIZE = 100;
/** Twice what a fleet of 500 tenants takes to read them all. */
export const LONGEST_START = 120_000;

interface Caches {
  pods: View<Pod, PodIndex>;
  volumes: View<Volume, 'claim'>;
  budgets: View<DisruptionBudget, 'namespace'>;
  namespaces: View<Stored & Labelled>;
}

const NO_CONTENTS: Contents = { pods: indexed([], POD_INDEXES), volumes: indexed([], VOLUME_INDEXES) };
const trimNamespace = (raw: RawObject): Stored & Labelled => ({
  ...identify(raw),
  labels: labelsIn(raw.metadata?.labels),
});

/**
 * The tenant's Pods, volumes and budgets, on every replica. Nothing waits for them: if they may not be read, or do not
 * fit in memory, they are unknown and all else goes on.
 */
export class WorkloadCaches {
  readonly podChanges = new Subject<Change<Pod>>();
  readonly volumeChanges = new Subject<Change<Volume>>();
  /** A cache has become, or stopped being, trustworthy. */
  readonly trustChanges = new Subject<unknown>();
  readonly pace: Pace;
  caches?: Caches;
  private readonly nodes: Nodes;
  private readonly startedAt: number;
  private overflow?: string;

  constructor(private readonly context: TenantContext) {
    this.nodes = context.use(tenantNodes);
    this.pace = new Pace(context.clock);
    this.startedAt = context.clock.now();
    // Waiting Nodes come first, those of other tenants too.
    const filled = this.nodes.cache.freshnesses.pipe(first(({ state }) => state !== 'unknown'));
    const { signal, yieldToStarts = () => Promise.resolve() } = context;
    subscribeUntil(signal, filled.pipe(concatMap(yieldToStarts)), () => this.fill());
  }

  /** Whether a first list is under way, so that it is too early to judge. */
  get loading(): boolean {
    const { caches } = this;
    return caches ? [caches.pods, caches.volumes, caches.budgets, caches.namespaces].some(isLoading) : !this.overflow;
  }

  /** Whether this replica knows little only because it is new. That says nothing of the tenant. */
  get starting(): boolean {
    const { cache } = this.nodes;
    const isRecent = this.context.clock.now() - this.startedAt < LONGEST_START;
    return isRecent && this.loading && (isLoading(cache) || isFilled(cache));
  }

  /** Without the controller's config, as in a command, the Nodes' records say what it copies from hosts. */
  get policy(): NodePolicy {
    return this.context.settings.configured ? this.nodes.policy : recordedPolicy(this.nodes);
  }

  get contents(): Contents {
    if (!this.caches) return NO_CONTENTS;
    const { pods, volumes, budgets, namespaces } = this.caches;
    const known = <V extends CacheStatus>(cache: V): V | undefined => (isFilled(cache) ? cache : undefined);
    return { pods, volumes, budgets: known(budgets), namespaces: known(namespaces) };
  }

  /** Whether these have been read, however long ago. */
  has(kind: keyof Caches): boolean {
    return this.caches !== undefined && isFilled(this.caches[kind]);
  }

  /** Why these are not known as they are now. */
  faults(kinds: readonly (keyof Caches)[] = ['pods', 'volumes']): string[] {
    const { caches, overflow = 'the Pods and volumes have not been read yet' } = this;
    if (!caches) return [overflow];
    return kinds.flatMap((kind) => {
      const { freshness, resource } = caches[kind];
      if (freshness.state === 'fresh') return [];
      const verb = freshness.state === 'stale' ? 'follow' : 'list';
      return `cannot ${verb} ${resource.plural}: ${freshness.cause ?? 'the list has not ended'}`;
    });
  }

  /** A Node that waits for its labels is left out: it would seem to strand all that is bound to its name. */
  snapshot(effort: Effort, contents = this.contents): Snapshot {
    const places = this.nodes.cache.values().filter((node) => !isUninitialized(node));
    return {
      workloads: new Workloads(contents, effort),
      layout: new Layout(places, effort),
      isHostLabel: hostLabelsUnder(this.policy),
    };
  }

  private fill(): void {
    const { budget: shared, clock, log, signal, watchUntil } = this.context;
    const filling = childOf(signal);
    const exceeded = (): void => {
      if (filling.signal.aborted) return;
      filling.abort();
      const cause = `the Pods and volumes do not fit in ${shared ? 'memoryBudget' : `${MOST_BYTES >> 20} MiB`}`;
      if (!this.overflow) log.warn('Too much to look for stranded work', { cause });
      this.overflow = cause;
      this.caches = undefined;
      this.trustChanges.next(cause);
      const retry = (): unknown => signal.aborted || this.fill();
      inBackground(signal, sleep(clock, RETRY_AFTER_OVERFLOW, signal).then(retry));
    };
    const budget = shared?.rest(exceeded) ?? new MemoryBudget({ total: MOST_BYTES, exceeded });
    const common = { budget, optional: true, inPlace: true, pageSize: PAGE_SIZE };
    const shapes = new Shapes();
    const until = filling.signal;
    const caches = {
      pods: watchUntil(until, { ...common, resource: PODS, trim: (raw) => readPod(raw, shapes), indexes: POD_INDEXES }),
      volumes: watchUntil(until, {
        ...common,
        resource: VOLUMES,
        trim: (raw) => readVolume(raw, shapes),
        indexes: VOLUME_INDEXES,
      }),
      budgets: watchUntil(until, { ...common, resource: BUDGETS, trim: readBudget, indexes: BUDGET_INDEXES }),
      namespaces: watchUntil(until, { ...common, resource: NAMESPACES, metadataOnly: true, trim: trimNamespace }),
    };
    this.caches = caches;
    subscribeUntil(until, caches.pods.changes, (change) => this.podChanges.next(change));
    subscribeUntil(until, caches.volumes.changes, (change) => this.volumeChanges.next(change));
    const trust = mergeLasting(...Object.values(caches).map(({ freshnesses }) => freshnesses));
    subscribeUntil(until, trust, (freshness) => this.trustChanges.next(freshness));
  }
}

export const tenantWorkloads: SharedCache<WorkloadCaches> = (context) => new WorkloadCaches(context);
