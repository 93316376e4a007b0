/** A collection on an API server. */
export interface Resource {
  /** Empty for the core group. */
  group: string;
  version: string;
  plural: string;
  /** Absent for a cluster-wide kind, or for all namespaces. */
  namespace?: string;
}

function segment(text: string): string {
  if (text === '' || text === '.' || text === '..') throw new Error(`"${text}" cannot be the name of an object`);
  return encodeURIComponent(text);
}

/** The URL path of a collection, an object or its subresource. Each name stays one segment, whatever it holds. */
export function pathOf({ group, version, plural, namespace }: Resource, name?: string, subresource?: string): string {
  const scope = namespace === undefined ? '' : `/namespaces/${segment(namespace)}`;
  const object = name === undefined ? '' : `/${segment(name)}`;
  return `${group ? `/apis/${group}` : '/api'}/${version}${scope}/${plural}${object}${subresource ? `/${subresource}` : ''}`;
}

/** A field selector for one exact value. */
export function fieldEquals(field: string, value: string): string {
  return `${field}=${value.replace(/[\\,=]/g, '\\$&')}`;
}

/** A label selector for exact values, which must be valid as labels: the syntax has no escapes. */
export function labelsEqual(labels: Readonly<Record<string, string>>): string {
  return Object.entries(labels)
    .map((pair) => pair.join('='))
    .join(',');
}
