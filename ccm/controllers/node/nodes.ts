import { map, merge, type Observable } from 'rxjs';
import type { Api } from '../../../informers/api/api.ts';
import type { Clock } from '../../../informers/clock.ts';
import { Informer } from '../../../informers/cache/informer.ts';
import type { Log } from '../../../informers/log.ts';
import { wakeUps } from '../../../informers/cache/wake-ups.ts';
import type { Changed, Instance, Instances } from '../../../providers/cloud.ts';
import { OPT_OUT_LABELS, trimNode, type TenantNode } from './tenant-node.ts';

export const NODES = { group: '', version: 'v1', plural: 'nodes' };

/** The tenant's Nodes beside their instances, shared by every controller that looks at them. */
export class Nodes {
  readonly informer: Informer<TenantNode, 'alias'>;
  readonly instances: Instances;
  /** Names of Nodes that changed, or whose instance or host did. */
  readonly wakeUps: Observable<Changed>;
  private readonly turns = new Map<string, Promise<unknown>>();

  constructor(instances: Instances, common: { api: Api; clock: Clock; log: Log }) {
    this.instances = instances;
    const indexes = { alias: (node: TenantNode) => instances.aliasesOf(node) };
    this.informer = new Informer({ ...common, resource: NODES, trim: trimNode, indexes });
    const namesOf = (aliases: Changed): Changed =>
      aliases === 'all'
        ? aliases
        : aliases.flatMap((alias) => this.informer.by('alias', alias)).map(({ name }) => name);
    this.wakeUps = merge(
      wakeUps(this.informer, ({ name }) => [name]),
      instances.changes.pipe(map(namesOf)),
    );
  }

  /** False for a Node that belongs to someone else, and is never written, deleted or counted. */
  isManaged({ providerID, labels }: TenantNode): boolean {
    const optedOut = OPT_OUT_LABELS.some((key) => labels[key] === 'false');
    return !optedOut && (providerID === undefined || this.instances.isOurScheme(providerID));
  }

  get(name: string): TenantNode | undefined {
    const node = this.informer.get(name);
    return node && this.isManaged(node) ? node : undefined;
  }

  all(): TenantNode[] {
    return this.informer.values().filter((node) => this.isManaged(node));
  }

  /** Every Node, ours or not, that matches this instance. */
  sharing(instance: Instance): TenantNode[] {
    return this.informer.values().filter((node) => {
      const lookup = this.instances.lookup(node);
      return lookup.state === 'found' && lookup.instance.name === instance.name;
    });
  }

  /** Our controllers take turns at a Node, so that each plans on the other's write instead of conflicting with it. */
  async inTurn<T>(name: string, work: () => Promise<T>): Promise<T> {
    const turn = this.turns.get(name)?.then(work, work) ?? work();
    this.turns.set(name, turn);
    try {
      return await turn;
    } finally {
      if (this.turns.get(name) === turn) this.turns.delete(name);
    }
  }
}
