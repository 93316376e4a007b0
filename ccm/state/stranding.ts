import { Subject as Emitter, type Observable } from 'rxjs';
import type { Changed } from '../../informers/cache/view.ts';
import type { SharedCache } from './context.ts';
import { ZONE } from '../scheduling/topology.ts';
import { holds, type Requirement } from '../scheduling/selector.ts';
import type { Stranded } from '../scheduling/stranded.ts';

/** What the leader's zone-controller knows. */
export interface Knowledge {
  found: Stranded;
  /** Whether some Pods or volumes could not be read or judged. */
  partial: boolean;
  /** Whether the Node's labels have changed since it was looked at. */
  isPending: (node: string) => boolean;
}

/** What is stranded, for a tenant's other controllers. Nothing is known on a standby. */
export class Stranding {
  private readonly emitter = new Emitter<Changed>();
  /** Names of Nodes whose answer may have changed. */
  readonly changes: Observable<Changed> = this.emitter.asObservable();
  private knowledge?: Knowledge;

  publish(knowledge: Knowledge | undefined): void {
    this.knowledge = knowledge;
    this.emitter.next('all');
  }

  /**
   * Whether something stranded asks for this zone: a Pod on the Node, a volume in use there, or either that fits no
   * Node. It needs no memory of the move, so it holds after a restart. `blind`: nothing does, of what could be read.
   */
  needsZone(node: string, zone: string): 'yes' | 'no' | 'pending' | 'blind' {
    const { knowledge } = this;
    if (!knowledge || knowledge.isPending(node)) return 'pending';
    const { pods, volumes } = knowledge.found;
    const concerned = [
      ...pods.filter((each) => !each.node || each.node.name === node),
      ...volumes.filter(({ users, hasHome }) => !hasHome || users.some(({ pod }) => pod.node === node)),
    ];
    const there = { name: node, labels: Object.fromEntries(ZONE.map((key) => [key, zone])) };
    const asks = (each: Requirement): boolean => Object.hasOwn(there.labels, each.key) && holds(each, there);
    if (concerned.some(({ unmet }) => unmet.some(asks))) return 'yes';
    return knowledge.partial ? 'blind' : 'no';
  }
}

export const tenantStranding: SharedCache<Stranding> = () => new Stranding();
