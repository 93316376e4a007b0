/** RFC 7386, after a trip through JSON as on the wire. */
export function mergePatch<T>(target: T, patch: unknown): T {
  const apply = (into, from) => {
    if (typeof from !== 'object' || from === null || Array.isArray(from)) return from;
    const result = new Map(Object.entries(typeof into === 'object' && into !== null ? into : {}));
    for (const [key, value] of Object.entries(from)) {
      if (value === null) result.delete(key);
      else result.set(key, apply(result.get(key), value));
    }
    return Object.fromEntries(result);
  };
  return apply(target, JSON.parse(JSON.stringify(patch ?? {})));
}
