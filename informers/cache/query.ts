import { fieldEquals, pathOf, type Resource } from '../api/resource.ts';
import type { RawObject } from './store.ts';

/** Which objects of a collection to list or watch. */
export interface Query {
  /** Its `namespace` is read only once the API is available, so it can come from credentials that arrive late. */
  resource: Resource;
  /** Only the one object of this name. */
  name?: string;
  fieldSelector?: string;
  /** Objects must have all of these labels; `true` stands for any value. The syntax has no escapes. */
  labels?: Readonly<Record<string, string | true>>;
  /** Asks the server for metadata alone. */
  metadataOnly?: boolean;
  /** The most objects in a page of a list, where the usual would need too much memory. */
  pageSize?: number;
  /** See `ApiRequest`. */
  urgent?: boolean;
}

export function hasLabels({ metadata }: RawObject, { labels = {} }: Query): boolean {
  return Object.entries(labels).every(([key, wanted]) => {
    const value = metadata?.labels?.[key];
    return wanted === true ? value !== undefined : value === wanted;
  });
}

/** The parts of a request that say what it is for. */
export function requestFor(
  query: Query,
  parameters: Record<string, string | undefined>,
): { path: string; accept?: string; urgent?: boolean } {
  const { resource, name, labels = {}, metadataOnly, urgent } = query;
  const labelSelector = Object.entries(labels)
    .map(([key, value]) => (value === true ? key : `${key}=${value}`))
    .join(',');
  const fieldSelector = name === undefined ? query.fieldSelector : fieldEquals('metadata.name', name);
  const pairs = Object.entries({ ...parameters, labelSelector, fieldSelector });
  const search = new URLSearchParams(pairs.filter((pair): pair is [string, string] => Boolean(pair[1])));
  const kind = parameters.watch ? 'PartialObjectMetadata' : 'PartialObjectMetadataList';
  return {
    path: `${pathOf(resource)}?${search.toString()}`,
    accept: metadataOnly ? `application/json;as=${kind};g=meta.k8s.io;v=v1,application/json` : undefined,
    urgent,
  };
}
