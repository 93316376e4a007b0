import { renameSync, writeFileSync } from 'node:fs';
import type { Side } from '../lab/cluster.ts';
import type { HttpRelay, RelayedRequest } from '../lab/http-relay.ts';
import type { User } from '../lab/user.ts';

/** The way from one replica to one API server. */
export class Route {
  private readonly reads = new Map<string, RelayedRequest[]>();
  private sorted = 0;

  constructor(
    readonly side: Side,
    readonly relay: HttpRelay,
    /** Those that its caches have in the replica's metrics. */
    readonly labels: Record<string, string>,
    private readonly user: User,
    private readonly tokenFile: string,
  ) {
    this.writeToken();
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
    this.writeToken();
  }

  private writeToken(): void {
    writeFileSync(`${this.tokenFile}.new`, this.user.token);
    renameSync(`${this.tokenFile}.new`, this.tokenFile);
  }
}
