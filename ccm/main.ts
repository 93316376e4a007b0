import { systemClock } from '../informers/clock.ts';
import type { Log } from '../informers/log.ts';
import { dispatch } from './commands/dispatch.ts';
import { fleet } from './commands/fleet.ts';
import { progressOn } from './commands/progress.ts';
import { run } from './commands/run.ts';
import { parseArguments } from './config/arguments.ts';
import { fleetSettingsFrom } from './config/fleet-settings.ts';
import { logSettingsFrom, settingsFrom } from './config/settings.ts';
import { UsageError } from './config/usage-error.ts';
import { CONTROLLER_NAMES } from './controllers/all.ts';
import { keepHeapSmall, keepHeapTight } from './heap.ts';
import { createLog } from './telemetry/log.ts';
import { printable } from './telemetry/printable.ts';

let flushLog = (): Promise<void> => new Promise((resolve) => process.stderr.write('', () => resolve()));

/** Aborts when the process is told to stop. */
function stopSignal(log: Log): AbortSignal {
  const stop = new AbortController();
  for (const signal of ['SIGTERM', 'SIGINT']) {
    process.on(signal, () => {
      log.info('Stopping', { signal });
      stop.abort();
    });
  }
  return stop.signal;
}

function print(text: string): void {
  process.stdout.write(text);
}

/** Resolves with the exit status. */
async function main(): Promise<number> {
  const invocation = parseArguments(process.argv.slice(2), CONTROLLER_NAMES, print);
  if (!invocation) return 0;
  const { command, flags } = invocation;
  const log = createLog(logSettingsFrom(invocation), process.stderr);
  flushLog = () => log.flush();
  const environment = { clock: systemClock, log, env: process.env };
  if (command === 'fleet') {
    keepHeapTight();
    await fleet(fleetSettingsFrom(invocation, process.env), environment, stopSignal(log));
    return 0;
  }
  if (command === 'run') {
    keepHeapSmall();
    await run(settingsFrom(invocation, process.env), environment, stopSignal(log));
    return 0;
  }
  const progress = progressOn(process.stderr);
  const output = await dispatch(command, invocation, environment, progress).finally(() => progress(''));
  const lines = flags.output === 'json' ? JSON.stringify(output.json, null, 2).split('\n') : output.lines;
  print(lines.map((line) => `${printable(line)}\n`).join(''));
  for (const note of output.notes ?? []) process.stderr.write(`warning: ${printable(note)}\n`);
  return output.status ?? (output.failed ? 1 : 0);
}

/** Exits once output is flushed, without waiting for a scraper's idle socket or a resolver that hangs. */
function exit(code: number): void {
  const end = (): never => process.exit(code);
  const flush = (): void => {
    flushLog().then(end, end);
  };
  setImmediate(() => process.stdout.write('', flush));
}

// A reader that has gone away, as `| head` does, is no fault of ours.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);

main().then(exit, (error: unknown) => {
  if (!(error instanceof UsageError)) throw error;
  for (const line of error.message.split('\n')) process.stderr.write(`error: ${printable(line)}\n`);
  exit(1);
});
