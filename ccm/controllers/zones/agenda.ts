import { isDeepStrictEqual } from 'node:util';
import type { Change } from '../../../informers/cache/store.ts';
import { pickKeys } from '../../../providers/names.ts';
import type { Labels } from '../../../providers/terms.ts';
import { isUninitialized, type TenantNode } from '../../state/tenant-node.ts';
import type { IsHostLabel } from '../../scheduling/node-rule.ts';

/** Forgetting one only means that Pods left on it are not looked at if it returns. */
const REMEMBERED_NODES = 1000;

/** What a look has set out to cover. */
export interface Items {
  moved: ReadonlyMap<string, number>;
  departures: number;
  histories: number;
}

/** The changes to Nodes that have not been looked at yet. */
export class Agenda {
  /** Nodes whose labels have moved, each with the number of its latest move. */
  readonly moved = new Map<string, number>();
  /** The labels that they had when spread was last judged. */
  readonly formerLabels = new Map<string, Labels>();
  private readonly isHostLabel: IsHostLabel;
  private readonly gone = new Set<string>();
  private count = 0;
  private departures = 0;
  private departuresCovered = 0;
  private histories = 1;
  private historiesCovered = 0;

  constructor(isHostLabel: IsHostLabel) {
    this.isHostLabel = isHostLabel;
  }

  /** Whether a Node has gone, which may have been the last that a volume fitted. */
  get hasDeparture(): boolean {
    return this.departures > this.departuresCovered;
  }

  /** Whether all Pods have been looked at, in this term and since any restore of the tenant from a backup. */
  get surveyed(): boolean {
    return this.historiesCovered === this.histories;
  }

  /** Returns whether the change calls for a look. */
  note(change: Change<TenantNode>): boolean {
    const restored = change.via === 'new-history';
    if (restored) this.histories++;
    return this.noteMove(change) || restored;
  }

  items(): Items {
    return { moved: new Map(this.moved), departures: this.departures, histories: this.histories };
  }

  /** What has changed again since the look began stays. */
  covered({ moved, departures, histories }: Items, allPods: boolean): void {
    if (allPods) this.historiesCovered = histories;
    for (const [name, move] of moved) if (this.moved.get(name) === move) this.moved.delete(name);
    this.departuresCovered = Math.max(this.departuresCovered, departures);
  }

  private noteMove({ key: name, before, after }: Change<TenantNode>): boolean {
    const departed = before !== undefined && before.uid !== after?.uid;
    if (departed) this.depart(name);
    if (!after || isUninitialized(after)) return departed;
    // A Node that registers again finds the Pods that were bound to its name. Any other new one has none.
    if (this.gone.delete(name)) {
      this.moved.set(name, ++this.count);
      return true;
    }
    if (!before || isUninitialized(before)) return false;
    if (isDeepStrictEqual(pickKeys(before.labels, this.isHostLabel), pickKeys(after.labels, this.isHostLabel)))
      return false;
    this.moved.set(name, ++this.count);
    if (!this.formerLabels.has(name)) this.formerLabels.set(name, before.labels);
    return true;
  }

  private depart(name: string): void {
    this.departures++;
    this.moved.delete(name);
    this.formerLabels.delete(name);
    this.gone.add(name);
    if (this.gone.size > REMEMBERED_NODES) this.gone.delete(this.gone.values().next().value ?? '');
  }
}
