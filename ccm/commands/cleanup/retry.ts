import { hasCode, isAbsent } from '../../../informers/api/errors.ts';

const MOST_TRIES = 8;

/**
 * Repeats a guarded write to the object of this name after a conflict, which has brought the cache up to date. `write`
 * must plan again each time. An object that has gone needs nothing more.
 */
export async function untilWritten(name: string, write: () => Promise<unknown>): Promise<void> {
  for (let tries = 1; ; tries++) {
    try {
      await write();
      return;
    } catch (error) {
      if (isAbsent(error, name)) return;
      if (!hasCode(error, 409) || tries === MOST_TRIES) throw error;
    }
  }
}
