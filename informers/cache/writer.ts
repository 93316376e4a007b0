import type { Stored } from './store.ts';
import type { Client } from '../api/client.ts';
import { hasCode, isAbsent } from '../api/errors.ts';
import type { Informer, RawObject } from './informer.ts';
import { pathOf, type Resource } from '../api/resource.ts';

/** A JSON merge patch: `null` removes a key, and a list replaces the list. */
export interface Patch {
  metadata?: Record<string, unknown>;
  [field: string]: unknown;
}

export type MapPatch = Record<string, string | null>;

/** The merge patch that turns one map into another. */
export function diffMaps(from: Readonly<Record<string, string>>, to: Readonly<Record<string, string>>): MapPatch {
  const removed = Object.keys(from).filter((key) => !Object.hasOwn(to, key));
  const changed = Object.entries(to).filter(([key, value]) => from[key] !== value);
  return Object.fromEntries<string | null>([...removed.map((key) => [key, null] as const), ...changed]);
}

/**
 * Guarded writes to the objects of one informer. Each carries the UID and version that its plan read, so it fails
 * rather than overwrite a successor or another writer. Answers go into the cache, and so does a fresh copy after a
 * conflict, for the retry to plan on.
 */
export class Writer<T extends Stored> {
  readonly client: Client;
  private readonly informer: Pick<Informer<T>, 'absorb' | 'resource'>;

  constructor(informer: Pick<Informer<T>, 'absorb' | 'resource'>, client: Client) {
    this.informer = informer;
    this.client = client;
  }

  /** Resolves with the object as it now is; in a dry run, as it was. */
  async patch(item: T, patch: Patch, signal: AbortSignal, how: { status?: true; strategic?: true } = {}): Promise<T> {
    const { uid, resourceVersion } = item;
    const answer = await this.guarded(item, signal, () =>
      this.client.write<RawObject>({
        method: 'PATCH',
        path: pathOf(this.resourceOf(item), item.name, how.status && 'status'),
        contentType: `application/${how.strategic ? 'strategic-' : ''}merge-patch+json`,
        body: { ...patch, metadata: { ...patch.metadata, uid, resourceVersion } },
        signal,
      }),
    );
    return answer ? this.informer.absorb(answer) : item;
  }

  async create(body: object, signal: AbortSignal): Promise<void> {
    const path = pathOf(this.informer.resource);
    const answer = await this.client.write<RawObject>({ method: 'POST', path, body, signal });
    if (answer) this.informer.absorb(answer);
  }

  /** Resolves with whether it was this call that deleted the object. */
  async remove(item: T, signal: AbortSignal): Promise<boolean> {
    const path = pathOf(this.resourceOf(item), item.name);
    const body = { preconditions: { uid: item.uid, resourceVersion: item.resourceVersion } };
    try {
      const answer = await this.guarded(item, signal, () =>
        this.client.write({ method: 'DELETE', path, body, signal }),
      );
      return answer !== undefined;
    } catch (error) {
      if (isAbsent(error, item.name)) return false;
      throw error;
    }
  }

  /** Reads past the cache, and brings the cache up to date. */
  async read(item: Pick<Stored, 'name' | 'namespace'>, signal: AbortSignal): Promise<T | undefined> {
    const raw = await this.client.get<RawObject>(this.resourceOf(item), item.name, signal);
    return raw && this.informer.absorb(raw);
  }

  private async guarded<R>(item: T, signal: AbortSignal, write: () => Promise<R>): Promise<R> {
    try {
      return await write();
    } catch (error) {
      // If this read fails too, the watch will bring the same news.
      if (hasCode(error, 409)) await this.read(item, signal).catch(() => undefined);
      throw error;
    }
  }

  private resourceOf({ namespace }: Pick<Stored, 'namespace'>): Resource {
    return namespace ? { ...this.informer.resource, namespace } : this.informer.resource;
  }
}
