import type { Labels } from './terms.ts';

// A tenant's API server may answer with anything, and a custom resource is only as well-formed as its CRD makes it. So
// a field of the wrong type reads as absent.

export type Fields = Partial<Record<string, unknown>>;

export const isFields = (value: unknown): value is Fields => typeof value === 'object' && value !== null;
export const fields = (value: unknown): Fields => (isFields(value) ? value : {});
export const list = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
export const text = (value: unknown): string => (typeof value === 'string' ? value : '');
export const someText = (value: unknown): string | undefined => text(value) || undefined;
export const texts = (value: unknown): string[] => list(value).filter((item) => typeof item === 'string');
export const whole = (value: unknown, fallback: number): number =>
  typeof value === 'number' && Number.isInteger(value) ? value : fallback;

export function labelsIn(value: unknown): Labels {
  const all = fields(value);
  if (Object.values(all).every((item) => typeof item === 'string')) return all as Labels;
  return Object.fromEntries(
    Object.entries(all).filter((pair): pair is [string, string] => typeof pair[1] === 'string'),
  );
}
