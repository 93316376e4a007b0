import type { Api } from '../api/api.ts';
import { TooLarge } from '../api/errors.ts';
import { requestFor, type Query } from './query.ts';
import type { RawObject } from './store.ts';

interface Page<R> {
  items: R[];
  version: string;
  next?: string;
}

const MOST_IN_A_PAGE = 500;
/** A page is held twice over while it is parsed. One object alone may be larger. */
const LARGEST_PAGE = 8 << 20;
const PAGE_DEADLINE = 30_000;

/** Lists a collection in pages, which shrink while its objects are large. */
export class Lister<R extends RawObject> {
  private pageSize = MOST_IN_A_PAGE;

  constructor(
    private readonly api: Pick<Api, 'request'>,
    private readonly query: Query,
  ) {}

  /** Hands over each object, and resolves with the version that a watch can start from. */
  async list(signal: AbortSignal, take: (raw: R) => void): Promise<string> {
    this.pageSize = Math.min(this.pageSize * 2, this.query.pageSize ?? MOST_IN_A_PAGE);
    for (let from: string | undefined; ;) {
      try {
        const { items, version, next } = await this.page(this.query, this.pageSize, signal, from);
        for (const raw of items) take(raw);
        if (!next) return version;
        from = next;
      } catch (error) {
        if (!(error instanceof TooLarge) || this.pageSize === 1) throw error;
        this.pageSize = Math.ceil(this.pageSize / 5);
      }
    }
  }

  /** The server's version now. With no selector to satisfy, the server stops at the first object. */
  async version(signal: AbortSignal): Promise<string> {
    const { resource, name, urgent } = this.query;
    return (await this.page({ resource, name, urgent, metadataOnly: true }, 1, signal)).version;
  }

  private async page(query: Query, size: number, signal: AbortSignal, from?: string): Promise<Page<R>> {
    const { items, metadata } = await this.api.request<{
      items?: R[] | null;
      metadata?: { resourceVersion?: string; continue?: string };
    }>({
      ...requestFor(query, { limit: String(size), continue: from }),
      method: 'GET',
      deadline: PAGE_DEADLINE,
      longestAnswer: size > 1 ? LARGEST_PAGE : undefined,
      signal,
    });
    // Taking a stray answer for an empty list would make every object look deleted.
    if (items === undefined || !metadata?.resourceVersion) throw new Error('the answer is not a list');
    return { items: items ?? [], version: metadata.resourceVersion, next: metadata.continue };
  }
}
