import { renameSync, writeFileSync } from 'node:fs';
import type { Side } from '../lab/cluster.ts';
import type { HttpRelay, RelayedRequest } from '../lab/http-relay.ts';
import type { User } from '../lab/user.ts';

export interface RouteSpec {
  relay: HttpRelay;
  user: User;
  /** Those that its caches have in a replica's metrics. */
  labels: Record<string, string>;
  /** Puts the user's token where the replicas find it. */
  deliver: () => Promise<void> | void;
  /** The number of replicas that use it, if more than one. */
  sharedBy?: number;
}

/** The way from a replica to one API server. */
export class Route {
  readonly relay: HttpRelay;
  readonly user: User;
  readonly labels: Record<string, string>;
  readonly sharedBy: number;
  /** Every token that its user has had. */
  readonly tokens = new Set<string>();
  private readonly deliver: RouteSpec['deliver'];
  private readonly reads = new Map<string, RelayedRequest[]>();
  private sorted = 0;

  constructor({ relay, user, labels, deliver, sharedBy = 1 }: RouteSpec) {
    this.relay = relay;
    this.user = user;
    this.labels = labels;
    this.deliver = deliver;
    this.sharedBy = sharedBy;
    this.tokens.add(user.token);
  }

  /** The lists and watches of a resource so far, oldest first. */
  readsOf(resource: string): RelayedRequest[] {
    for (const request of this.relay.requests.slice(this.sorted)) {
      const { method, path, watch, query } = request;
      // A page of one object is how a cache asks for the server's version.
      if (method !== 'GET' || !(watch || Number(query.get('limit')) > 1)) continue;
      const plural = path.slice(path.lastIndexOf('/') + 1);
      const reads = this.reads.get(plural) ?? [];
      this.reads.set(plural, reads);
      reads.push(request);
    }
    this.sorted = this.relay.requests.length;
    return this.reads.get(resource) ?? [];
  }

  expireToken(): void {
    this.relay.expire(this.user.token);
  }

  async renewToken(): Promise<void> {
    this.user.token = await this.user.newToken();
    this.tokens.add(this.user.token);
    await this.deliver();
  }
}

/** A route whose replica reads its token from a file. */
export function routeWithTokenFile(relay: HttpRelay, user: User, api: Side, file: string): Route {
  const deliver = (): void => {
    writeFileSync(`${file}.new`, user.token);
    renameSync(`${file}.new`, file);
  };
  deliver();
  return new Route({ relay, user, labels: { api }, deliver });
}
