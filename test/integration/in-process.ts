import type { LookupFunction } from 'node:net';
import { run } from '../../ccm/commands/run.ts';
import { parseArguments } from '../../ccm/config/arguments.ts';
import { settingsFrom } from '../../ccm/config/settings.ts';
import { CONTROLLER_NAMES } from '../../ccm/controllers/all.ts';
import type { Deployment } from '../../hack/lab/deployment.ts';
import { LOOPBACK } from '../../hack/lab/ports.ts';
import { systemClock } from '../../informers/clock.ts';

interface Surroundings {
  env?: NodeJS.ProcessEnv;
  /** Asked at each lookup. A name that resolves is loopback. */
  resolves: () => boolean;
}

/** Runs the controller in this process while `test` runs, since the executable cannot be given a resolver. */
export async function inProcess(
  { args }: Deployment,
  { env = {}, resolves }: Surroundings,
  test: (logLines: string[]) => Promise<unknown>,
) {
  const lookup: LookupFunction = (name, { all }, answer) => {
    const missing = Object.assign(new Error(`getaddrinfo ENOTFOUND ${name}`), { code: 'ENOTFOUND' });
    setImmediate(() => answer(resolves() ? null : missing, all ? [{ address: LOOPBACK, family: 4 }] : LOOPBACK, 4));
  };
  const lines: string[] = [];
  const write = (...entry: unknown[]) => void lines.push(JSON.stringify(entry));
  const log = { debug: write, info: write, warn: write, error: write };
  const settings = settingsFrom(parseArguments([...args, '--secure-port=0'], CONTROLLER_NAMES, write)!, env);
  const stop = new AbortController();
  const running = run(settings, { clock: systemClock, log, env, lookup }, stop.signal);
  try {
    await test(lines);
  } finally {
    stop.abort();
    await running;
  }
}
