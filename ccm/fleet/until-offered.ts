import { hasCode, messageOf } from '../../informers/api/errors.ts';
import { backoff, sleep, type Clock } from '../../informers/clock.ts';
import type { Log } from '../../informers/log.ts';

/** Resolves once `read` succeeds, or on abort. If the infra cluster forbids it or lacks it, that is said once. */
export async function untilOffered(
  read: () => Promise<unknown>,
  without: string,
  { clock, log, signal }: { clock: Clock; log: Log; signal: AbortSignal },
): Promise<void> {
  let said = false;
  for (let failures = 1; !signal.aborted; failures++) {
    try {
      await read();
      return;
    } catch (error) {
      if (hasCode(error, 403, 404) && !said) log.info(without, { cause: messageOf(error) });
      said ||= hasCode(error, 403, 404);
    }
    await sleep(clock, backoff(failures, 2000, 60_000), signal);
  }
}
