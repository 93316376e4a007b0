export const QUANTITY_EXAMPLE = 'an amount of memory, such as 64Mi or 1Gi';

/** Bytes from Kubernetes' spelling of an amount, or `undefined`. `64 MiB` and `64MB` are read too. */
export function parseQuantity(text: string): number | undefined {
  const [, amount, prefix = '', binary] =
    /^(\d+\.?\d*|\.\d+) ?(?:([kmg])(i)?)?b?$/i.exec(text.trim().slice(0, 64)) ?? [];
  // To Kubernetes, 64m is 0.064.
  if (amount === undefined || text.trim().endsWith('m')) return undefined;
  const power = ['', 'k', 'm', 'g'].indexOf(prefix.toLowerCase());
  return Math.round(Number(amount) * (binary ? 1024 : 1000) ** power);
}
