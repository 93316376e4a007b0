// A bug's exception goes to whoever owns the signal that the code runs under. With no owner it ends the process.

const owners = new WeakMap<AbortSignal, (error: unknown) => void>();

/** Takes what is thrown under this signal, and under those that are derived from it afterwards. */
export function onCrash(signal: AbortSignal, owner: (error: unknown) => void): void {
  owners.set(signal, owner);
}

export function inheritOwner(child: AbortSignal, parent: AbortSignal): void {
  const owner = owners.get(parent);
  if (owner) owners.set(child, owner);
}

export function crash(signal: AbortSignal, error: unknown): void {
  const owner = owners.get(signal);
  if (!owner) throw error;
  owner(error);
}

/** For a callback that has no caller of ours to throw to. */
export function contained(signal: AbortSignal, call: () => void): void {
  try {
    call();
  } catch (error) {
    crash(signal, error);
  }
}

/** For work that nobody awaits. */
export function inBackground(signal: AbortSignal, work: Promise<unknown>): void {
  work.catch((error: unknown) => crash(signal, error));
}
