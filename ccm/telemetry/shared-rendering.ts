import { setTimeout as sleep } from 'node:timers/promises';

/** The rest after a rendering, as a multiple of the time that it took. */
const REST = 4;

/**
 * All who ask before a rendering begins get that one, so nobody gets figures older than their request. The rest between
 * two keeps any number of scrapers to a fifth of the process's time.
 */
export function sharedRendering(render: () => Promise<string>): () => Promise<Buffer> {
  let next: Promise<Buffer> | undefined;
  let notBefore = 0;
  const renderInTurn = async (): Promise<Buffer> => {
    await sleep(Math.max(0, notBefore - performance.now()), undefined, { ref: false });
    next = undefined;
    const began = performance.now();
    const body = Buffer.from(await render());
    notBefore = performance.now() + REST * (performance.now() - began);
    return body;
  };
  return () => (next ??= renderInTurn());
}
