import { PODS } from '../maintenance/pods.ts';
import type { IsHostLabel } from '../../scheduling/node-rule.ts';
import type { Pod } from '../../scheduling/pod.ts';
import type { Labelled } from '../../scheduling/selector.ts';
import { suspectTest } from '../../scheduling/suspect.ts';
import type { Contents } from '../../scheduling/workloads.ts';
import { NAMESPACES, selectsNamespaces, VOLUMES, type LabelsByNode, type Reads } from './reads.ts';
import type { Rights } from './rights.ts';

/** A page of whole Pods is the most that a look holds, and the heap keeps the size that it once needed. */
export const PAGE_SIZE = 100;
/** Up to this many Nodes, their Pods are listed and watched Node by Node. */
export const FEW_NODES = 8;
/** Judging holds up all else in the process, the Lease included. */
export const MOST_COMPARISONS = 5_000_000;

/** What a look has read. */
export interface Seen extends Contents {
  /** Absent if nothing was read that could depend on them. */
  labels?: LabelsByNode;
}

/** The three ways to look, from the cheapest to the dearest. */
export class Looks {
  private readonly room: Pick<Reads, 'within'>;
  private readonly rights: Pick<Rights, 'list'>;

  constructor(room: Pick<Reads, 'within'>, rights: Pick<Rights, 'list'>) {
    this.room = room;
    this.rights = rights;
  }

  /** The volumes, and the Pods of a few Nodes. */
  near(nodes: readonly string[]): Promise<Seen> {
    return this.room.within(async (reads) => {
      const podsOn = async (): Promise<Pod[]> => (await Promise.all(nodes.map((node) => reads.pods({ node })))).flat();
      const [volumes, pods, labels] = await Promise.all([
        this.rights.list(VOLUMES, () => reads.volumes()),
        nodes.length > 0 ? this.rights.list(PODS, podsOn) : [],
        nodes.length > 0 ? reads.nodeLabels() : undefined,
      ]);
      return { volumes, pods, labels: labels ?? (volumes.length > 0 ? await reads.nodeLabels() : undefined) };
    });
  }

  /** The volumes, and of all Pods only those that may be stranded. */
  suspects(nodeOf: (name: string) => Labelled | undefined, isHostLabel: IsHostLabel): Promise<Seen> {
    return this.room.within(async (reads) => {
      const volumes = await this.rights.list(VOLUMES, () => reads.volumes());
      const pods = await this.rights.list(PODS, () => reads.pods({ only: suspectTest(volumes, nodeOf, isHostLabel) }));
      return { volumes, pods, labels: volumes.length + pods.length > 0 ? await reads.nodeLabels() : undefined };
    });
  }

  /** Every Pod too: any of them may count another in its spread, or shun it. */
  everything(): Promise<Seen> {
    return this.room.within(async (reads) => {
      const [volumes, pods] = await Promise.all([
        this.rights.list(VOLUMES, () => reads.volumes()),
        this.rights.list(PODS, () => reads.pods()),
      ]);
      const namespaces = selectsNamespaces(pods) ? await this.rights.list(NAMESPACES, () => reads.namespaces()) : [];
      const labels = volumes.length + pods.length > 0 ? await reads.nodeLabels() : undefined;
      return { volumes, pods, namespaces, labels };
    });
  }
}
