import type { Client } from '../api/client.ts';
import { hasCode, isAbsent } from '../api/errors.ts';
import { pathOf, type Resource } from '../api/resource.ts';
import { Contests } from './contests.ts';
import { basedOn, type Current, type Evidence } from './freshness.ts';
import type { RawObject, Stored } from './store.ts';
import type { Source } from './view.ts';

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

/** A live read. `found` is absent only if the server says that this very object does not exist. */
// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- only the caller knows the kind
export async function readLive<R extends RawObject>(
  client: Client,
  resource: Resource,
  name: string,
  signal: AbortSignal,
): Promise<Current<{ found?: R }>> {
  return { found: await client.get<R>(resource, name, signal) } as Current<{ found?: R }>;
}

interface PatchOptions {
  status?: boolean;
  strategic?: boolean;
  /** What makes two patches the same correction, where they differ in such things as timestamps. */
  meaning?: unknown;
}

/**
 * Guarded writes to the objects of one cache. Each carries the UID and version that its plan read, so it fails rather
 * than overwrite a successor or another writer. Answers go into the cache, and so does a fresh copy after a conflict,
 * for the retry to plan on. A write that keeps being undone throws `Contested`, unless the client is urgent.
 */
export class Writer<T extends Stored> {
  private readonly contests?: Contests;

  constructor(
    private readonly source: Pick<Source<T>, 'absorb' | 'resource'>,
    readonly client: Client,
  ) {
    this.contests = client.urgent ? undefined : new Contests(client.clock);
  }

  /** Resolves with the object as it now is; in a dry run, as it was. */
  async patch(item: T, patch: Patch, signal: AbortSignal, options: PatchOptions = {}): Promise<T> {
    return (await this.answerTo(item, patch, signal, options)) ?? item;
  }

  /** The same patch, for a caller that checks what the server made of it. A dry run has no answer. */
  async answerTo(item: T, patch: Patch, signal: AbortSignal, options: PatchOptions = {}): Promise<T | undefined> {
    const { uid, resourceVersion } = item;
    const { status, strategic, meaning = patch } = options;
    const answer = await this.unlessContested(status ? `${uid}/status` : uid, meaning, () =>
      this.guarded(item, signal, () =>
        this.client.write<RawObject>({
          method: 'PATCH',
          path: pathOf(this.resourceOf(item), item.name, status ? 'status' : undefined),
          contentType: `application/${strategic ? 'strategic-' : ''}merge-patch+json`,
          body: { ...patch, metadata: { ...patch.metadata, uid, resourceVersion } },
          signal,
        }),
      ),
    );
    return answer && this.source.absorb(answer);
  }

  async create(body: { metadata: { name: string } }, signal: AbortSignal): Promise<void> {
    const path = pathOf(this.source.resource);
    const answer = await this.unlessContested(body.metadata.name, body, () =>
      this.client.write<RawObject>({ method: 'POST', path, body, signal }),
    );
    if (answer) this.source.absorb(answer);
  }

  /** Both the object and the grounds for deleting it must be current. Resolves with whether this call deleted it. */
  async remove(item: Current<T>, _because: Evidence, signal: AbortSignal): Promise<boolean> {
    const path = pathOf(this.resourceOf(item), item.name);
    this.contests?.forget(item.name);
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
  async read(item: Pick<Stored, 'name' | 'namespace'>, signal: AbortSignal): Promise<Current<{ found?: Current<T> }>> {
    const read = await readLive(this.client, this.resourceOf(item), item.name, signal);
    return basedOn([read], { found: read.found && basedOn([read], this.source.absorb(read.found)) });
  }

  private unlessContested<A>(place: string, content: unknown, write: () => Promise<A>): Promise<A | undefined> {
    return this.contests ? this.contests.attempt(place, content, write) : write();
  }

  private async guarded<A>(item: T, signal: AbortSignal, write: () => Promise<A>): Promise<A> {
    try {
      return await write();
    } catch (error) {
      // If this read fails too, the watch will bring the same news.
      if (hasCode(error, 409)) await this.read(item, signal).catch(() => undefined);
      throw error;
    }
  }

  private resourceOf({ namespace }: Pick<Stored, 'namespace'>): Resource {
    return namespace ? { ...this.source.resource, namespace } : this.source.resource;
  }
}
