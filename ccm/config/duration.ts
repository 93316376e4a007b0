const UNITS: Partial<Record<string, number>> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  μs: 1e-3,
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
};
const PART = /(\d+\.?\d*|\.\d+)(ns|[u\u00b5\u03bcm]s|s|m|h)/gy;

/** Milliseconds from Go's spelling of a duration, or `undefined`. As in Go, only 0 may go without a unit. */
export function parseDuration(text: string): number | undefined {
  if (text === '0') return 0;
  const parts = text.length > 64 ? [] : [...text.matchAll(PART)];
  if (parts.length === 0 || parts.map(([whole]) => whole).join('') !== text) return undefined;
  return parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNITS[unit] ?? 0), 0);
}
