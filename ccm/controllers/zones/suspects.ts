import { Reflector, type Sink } from '../../../informers/cache/reflector.ts';
import type { Query } from '../../../informers/cache/query.ts';
import { identify, type RawObject, type Stored } from '../../../informers/cache/store.ts';
import { childOf } from '../../../informers/clock.ts';
import { inBackground } from '../../../informers/crashes.ts';
import { subscribeUntil } from '../../../informers/until.ts';
import type { Labels } from '../../../providers/terms.ts';
import { fields, text } from '../../../providers/untrusted.ts';
import type { ControllerContext } from '../descriptor.ts';
import { NODES } from '../../state/nodes.ts';
import type { TenantNode } from '../../state/tenant-node.ts';
import type { Departed } from './departed.ts';
import { keeping } from './keeping.ts';
import { FEW_NODES, MOST_COMPARISONS, PAGE_SIZE, type Seen } from './looks.ts';
import { Effort, Shapes } from '../../scheduling/limits.ts';
import type { IsHostLabel } from '../../scheduling/node-rule.ts';
import type { Pod } from '../../scheduling/pod.ts';
import type { Labelled } from '../../scheduling/selector.ts';
import { findStranded, type Stranded } from '../../scheduling/stranded.ts';
import { readVolume, type Volume } from '../../scheduling/volume.ts';
import { Workloads } from '../../scheduling/workloads.ts';
import { layoutOf } from '../../state/moving.ts';
import { podQuery, readLabelled, VOLUMES } from './reads.ts';

type Context = Pick<ControllerContext, 'api' | 'clock' | 'log' | 'signal' | 'watchUntil'>;

/** What looks have found stranded. It is watched until it no longer is, and nothing is watched while there is none. */
export class Suspects {
  readonly departed: Departed;
  /** By UID. */
  private pods = new Map<string, Pod>();
  private volumes = new Map<string, Volume>();
  private labels = new Map<string, Labels>();
  private watching?: AbortController;
  private readonly context: Context;
  private readonly changed: () => void;

  constructor(context: Context, departed: Departed, changed: () => void) {
    this.departed = departed;
    this.context = context;
    this.changed = changed;
  }

  get any(): boolean {
    return this.watching !== undefined;
  }

  /** About the memory that the Pods and volumes take. */
  bytes(): number {
    const sharedCaches = new Set<unknown>();
    for (const { labels, rules, ...own } of [...this.pods.values(), ...this.departed.pods])
      sharedCaches.add(labels).add(rules).add(own);
    for (const { rule, ...own } of this.volumes.values()) sharedCaches.add(rule).add(own);
    return [...sharedCaches].reduce((sum: number, part) => sum + JSON.stringify(part).length * 3, 0);
  }

  /** What is stranded, among what is held and what a look has just seen. The rest is forgotten. */
  judge(nodes: readonly TenantNode[], isHostLabel: IsHostLabel, seen?: Seen): Stranded {
    const { departed } = this;
    const effort = new Effort(MOST_COMPARISONS);
    const byUid = (pods: Iterable<Pod>): Map<string, Pod> => new Map([...pods].map((pod) => [pod.uid, pod]));
    const byName = (all: Iterable<Volume>): Map<string, Volume> => new Map([...all].map((one) => [one.name, one]));
    const pods = [...byUid([...departed.pods, ...this.pods.values(), ...(seen?.pods ?? [])]).values()];
    const volumes = [...byName([...this.volumes.values(), ...(seen?.volumes ?? [])]).values()];
    // While they are watched, the labels that are held are newer than those of a look.
    const labels = this.watching ? this.labels : new Map(seen?.labels);
    const layout = layoutOf(pods.length + volumes.length > 0 ? nodes : [], labels, isHostLabel, effort);
    const found = findStranded(new Workloads({ pods, volumes }, effort), layout, isHostLabel);

    const placed = [...found.pods, ...found.volumes.flatMap(({ users }) => users)].map(({ pod }) => pod);
    const before = { pods: this.pods, volumes: this.volumes };
    const concerned = new Set([...placed, ...found.volumes.flatMap(({ waiting }) => waiting ?? [])]);
    departed.forget(departed.pods.filter((pod) => !concerned.has(pod)));
    this.pods = byUid([...concerned].filter((pod) => !departed.has(pod)));
    this.volumes = byName(found.volumes.map(({ volume }) => volume));
    this.labels = labels;
    // Not by what the watches began with: a look can bring back what they have since seen go.
    const isAsHeld = ({ uid, node, terminating }: Pod): boolean => {
      const held = before.pods.get(uid);
      return held?.node === node && held.terminating === terminating;
    };
    const isNew =
      ![...this.pods.values()].every(isAsHeld) || [...this.volumes.keys()].some((name) => !before.volumes.has(name));
    this.watch(isNew, concerned.size + this.volumes.size === 0);
    return found;
  }

  /** Anything new starts every watch again: its list then shows what has become of it since the look read it. */
  private watch(isNew: boolean, none: boolean): void {
    if (!isNew && !none) return;
    this.watching?.abort();
    this.watching = undefined;
    if (none) {
      this.labels.clear();
      return;
    }

    const end = childOf(this.context.signal);
    this.watching = end;
    const follow = (query: Query, sink: Sink<RawObject>): void => {
      const { api, clock, log } = this.context;
      const options = { ...query, pageSize: PAGE_SIZE, optional: true, api, clock, log };
      inBackground(end.signal, new Reflector(options, sink).run(end.signal, false));
    };
    const nodes = new Set([...this.pods.values()].map(({ node }) => node));
    for (const node of nodes.size > FEW_NODES ? [undefined] : nodes) follow(podQuery(node), this.podSink(node));
    if (this.volumes.size > 0) follow({ resource: VOLUMES }, this.volumeSink());
    this.followLabels(end.signal);
  }

  private podSink(node: string | undefined): Sink<RawObject> {
    return keeping({
      held: () => this.pods,
      covers: (pod) => node === undefined || pod.node === node,
      keyOf: ({ metadata }) => metadata?.uid,
      // What places a Pod cannot change once it is bound.
      read: (raw, pod) => {
        if (text(fields(fields(raw).spec).nodeName) !== pod?.node) return undefined;
        return { ...pod, terminating: Boolean(raw.metadata?.deletionTimestamp) };
      },
      dropped: (pod) => this.departed.add(pod),
      changed: this.changed,
    });
  }

  private volumeSink(): Sink<RawObject> {
    return keeping({
      held: () => this.volumes,
      keyOf: ({ metadata }) => metadata?.name,
      read: (raw) => readVolume(raw, new Shapes()),
      changed: this.changed,
    });
  }

  /** Through a cache, so that a fleet counts them in the tenant's budget. */
  private followLabels(signal: AbortSignal): void {
    const trim = (raw: RawObject): Stored & Labelled => ({ ...readLabelled(raw), ...identify(raw) });
    const { changes } = this.context.watchUntil(signal, {
      resource: NODES,
      metadataOnly: true,
      pageSize: PAGE_SIZE,
      trim,
    });
    subscribeUntil(signal, changes, ({ key, after }) => {
      if (after) this.labels.set(key, after.labels);
      else this.labels.delete(key);
      this.changed();
    });
  }
}
