export type Fields = Partial<Record<string, unknown>>;

// A custom resource is only as well-formed as its CRD makes it, so a field of the wrong type reads as absent.
export const fields = (value: unknown): Fields => (typeof value === 'object' && value !== null ? value : {});
export const list = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
export const text = (value: unknown): string | undefined => (typeof value === 'string' && value ? value : undefined);
