import type { Api } from '../../../informers/api/api.ts';
import { fieldEquals, type Resource } from '../../../informers/api/resource.ts';
import { Lister } from '../../../informers/cache/lister.ts';
import type { Query } from '../../../informers/cache/query.ts';
import { childOf } from '../../../informers/clock.ts';
import type { Labels } from '../../../providers/terms.ts';
import { fields, labelsIn, text } from '../../../providers/untrusted.ts';
import { PODS } from '../maintenance/pods.ts';
import { NODES } from '../../state/nodes.ts';
import { readBudget, type DisruptionBudget } from '../../scheduling/disruption-budget.ts';
import { OverLimit, Shapes } from '../../scheduling/limits.ts';
import { readPod, type Pod } from '../../scheduling/pod.ts';
import type { Labelled } from '../../scheduling/selector.ts';
import { readVolume, type Volume } from '../../scheduling/volume.ts';

// Live reads of a tenant's work. Each object is cut down as its page arrives, and nothing is kept here.

export const VOLUMES = { group: '', version: 'v1', plural: 'persistentvolumes' };
export const NAMESPACES = { group: '', version: 'v1', plural: 'namespaces' };
export const BUDGETS = { group: 'policy', version: 'v1', plural: 'poddisruptionbudgets' };

/** The most Pods that Kubernetes supports in a cluster. */
const MOST_OBJECTS = 150_000;

export type LabelsByNode = ReadonlyMap<string, Labels>;

/** The Pods that have not finished, on one Node or on any. */
export function podQuery(node?: string): Query {
  const fieldSelector = ['status.phase!=Succeeded', 'status.phase!=Failed'];
  if (node !== undefined) fieldSelector.unshift(fieldEquals('spec.nodeName', node));
  return { resource: PODS, fieldSelector: fieldSelector.join(',') };
}

export function readLabelled(raw: unknown): Labelled {
  const { name, labels } = fields(fields(raw).metadata);
  return { name: text(name), labels: labelsIn(labels) };
}

/** The reads of one look, which share a limit on memory. */
export class Reads {
  private readonly shapes: Shapes;
  private readonly api: Pick<Api, 'request'>;
  private readonly end: AbortController;
  private readonly pageSize?: number;

  constructor(api: Pick<Api, 'request'>, signal: AbortSignal, pageSize?: number, shapes = new Shapes()) {
    this.shapes = shapes;
    this.api = api;
    this.end = childOf(signal);
    this.pageSize = pageSize;
  }

  /** Ends with the look, so that one read's failure leaves no other running beside the next try. */
  async within<T>(look: (reads: Reads) => Promise<T>): Promise<T> {
    try {
      return await look(this);
    } finally {
      this.end.abort();
    }
  }

  /** All of them: the Node cache keeps only those that we manage. */
  async nodeLabels(): Promise<LabelsByNode> {
    return new Map((await this.labelled(NODES)).map(({ name, labels }) => [name, labels]));
  }

  volumes(): Promise<Volume[]> {
    return this.list({ resource: VOLUMES }, (raw) => readVolume(raw, this.shapes));
  }

  pods({ node, only }: { node?: string; only?: (raw: unknown) => boolean } = {}): Promise<Pod[]> {
    return this.list(podQuery(node), (raw) => (only?.(raw) === false ? undefined : readPod(raw, this.shapes)));
  }

  namespaces(): Promise<Labelled[]> {
    return this.labelled(NAMESPACES);
  }

  budgets(): Promise<DisruptionBudget[]> {
    return this.list({ resource: BUDGETS }, (raw) => this.held(readBudget(raw)));
  }

  private labelled(resource: Resource): Promise<Labelled[]> {
    return this.list({ resource, metadataOnly: true }, (raw) => this.held(readLabelled(raw)));
  }

  private held<T>(item: T): T {
    if (item) this.shapes.hold(JSON.stringify(item).length * 2);
    return item;
  }

  private async list<T>(query: Query, read: (raw: unknown) => T | undefined): Promise<T[]> {
    const items: T[] = [];
    let count = 0;
    await new Lister(this.api, { ...query, pageSize: this.pageSize }).list(this.end.signal, (raw) => {
      if (++count > MOST_OBJECTS) {
        throw new OverLimit(`there are more than ${MOST_OBJECTS.toLocaleString('en')} ${query.resource.plural}`);
      }
      const item = read(raw);
      if (item !== undefined) items.push(item);
    });
    return items;
  }
}

/** Whether the namespaces' labels matter to these Pods. */
export const selectsNamespaces = (pods: readonly Pod[]): boolean =>
  pods.some(({ rules }) => rules.antiAffinities.some(({ namespaceSelector }) => namespaceSelector?.length));
