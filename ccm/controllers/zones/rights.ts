import { mayI } from '../../../informers/api/access.ts';
import { hasCode } from '../../../informers/api/errors.ts';
import type { Resource } from '../../../informers/api/resource.ts';
import type { ControllerContext } from '../descriptor.ts';

/** A refused list is tried again at the first look after this long. */
const RECHECK = 600_000;

/** What we may list. Roles from before this controller allow none of it, and that is no fault. */
export class Rights {
  private readonly context: Pick<ControllerContext, 'api' | 'clock' | 'log' | 'signal'>;
  private readonly refusedAt = new Map<Resource, number>();
  private readonly told = new Set<Resource>();

  constructor(context: Pick<ControllerContext, 'api' | 'clock' | 'log' | 'signal'>) {
    this.context = context;
  }

  lacks(resource: Resource): boolean {
    return this.refusedAt.has(resource);
  }

  /** What the read gives, or nothing without the right. */
  async list<T>(resource: Resource, read: () => Promise<T[]>): Promise<T[]> {
    const { api, clock, signal } = this.context;
    if (clock.now() - (this.refusedAt.get(resource) ?? -Infinity) < RECHECK) return [];
    try {
      const items = await read();
      this.refusedAt.delete(resource);
      return items;
    } catch (error) {
      // A server that has just started refuses everything for a while.
      if (!hasCode(error, 403) || (await mayI(api, { ...resource, verb: 'list' }, signal))) throw error;
      this.refusedAt.set(resource, clock.now());
      return [];
    }
  }

  /** One line for all that a look was refused, unless it has been said. */
  tell(): void {
    const untold = [...this.refusedAt.keys()].filter((resource) => !this.told.has(resource));
    if (untold.length === 0) return;
    for (const resource of untold) this.told.add(resource);
    const resources = untold.map(({ plural }) => plural).sort();
    this.context.log.info('No permission to look for stranded work', { resources: resources.join(',') });
  }
}
