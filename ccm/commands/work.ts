import { messageOf } from '../../informers/api/errors.ts';
import { childOf, onAbort } from '../../informers/clock.ts';
import type { Nodes } from '../state/nodes.ts';
import type { NodePolicy } from '../state/node-policy.ts';
import { Looks, type Seen } from '../controllers/zones/looks.ts';
import type { Layout } from '../scheduling/layout.ts';
import { Effort } from '../scheduling/limits.ts';
import { layoutOf, recordedPolicy } from '../state/moving.ts';
import { Reads } from '../controllers/zones/reads.ts';
import type { Tenant } from '../tenant/tenant.ts';
import { timedOutAfter } from './deadline.ts';
import type { CommandContext } from './context.ts';

// Reading a tenant's Pods and volumes, for the commands that look and exit.

/** A command has the process to itself, so it may judge for longer than the controller. */
const MOST_COMPARISONS_OF_A_COMMAND = 500_000_000;

/** Reads for a look that began at `start`. What cannot be read is noted, and reads as empty. */
export class Reading {
  readonly faults: string[] = [];
  readonly looks: Looks;
  readonly reads: Reads;
  private readonly end = childOf(new AbortController().signal);
  readonly signal = this.end.signal;

  constructor({ tenant, timeout, clock }: CommandContext, start: number) {
    const late = new Error(timedOutAfter(timeout));
    onAbort(
      this.signal,
      clock.after(start + timeout - clock.now(), () => this.end.abort(late)),
    );
    this.reads = new Reads(tenant.api, this.signal);
    this.looks = new Looks(
      { within: (context) => new Reads(tenant.api, this.signal).within(context) },
      {
        list: (resource, read) => this.list(resource.plural, read),
      },
    );
  }

  async list<T>(what: string, read: () => Promise<T[]>): Promise<T[]> {
    try {
      return await read();
    } catch (error) {
      this.faults.push(`cannot list ${what}: ${this.causeOf(error)}`);
      return [];
    }
  }

  causeOf(error: unknown): string {
    return messageOf(this.signal.aborted ? this.signal.reason : error);
  }

  close(): void {
    this.end.abort();
  }
}

/** Without the controller's config, the Nodes' records say what it copies. */
export const policyOf = ({ settings }: Tenant, nodes: Nodes): NodePolicy =>
  settings.configured ? nodes.policy : recordedPolicy(nodes);

/** A command's live labels are as new as its cache, and have those that its policy does not know to keep. */
export const liveLayout = (nodes: Nodes, { labels }: Seen): Layout =>
  layoutOf(nodes.cache.values(), labels ?? new Map(), () => false, new Effort(MOST_COMPARISONS_OF_A_COMMAND));
