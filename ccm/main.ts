import { systemClock } from '../informers/clock.ts';
import type { Log } from '../informers/log.ts';
import { doctorOfAll } from './commands/all/doctor.ts';
import { impactOfAll } from './commands/all/impact.ts';
import { withOverview } from './commands/all/overview.ts';
import { statusOfAll } from './commands/all/status.ts';
import { cleanup } from './commands/cleanup/command.ts';
import { doctor } from './commands/doctor.ts';
import { fleet } from './commands/fleet.ts';
import { impact } from './commands/impact/command.ts';
import { withContext, type CommandContext } from './commands/context.ts';
import { progressOn } from './commands/progress.ts';
import type { CommandOutput } from './commands/output.ts';
import { run } from './commands/run.ts';
import { status } from './commands/status.ts';
import { parseArguments } from './config/arguments.ts';
import { fleetSettingsFrom } from './config/fleet-settings.ts';
import { overviewSettingsFrom } from './config/overview-settings.ts';
import { settingsFrom, type Settings } from './config/settings.ts';
import { UsageError } from './config/usage-error.ts';
import { CONTROLLER_NAMES } from './controllers/all.ts';
import { keepHeapSmall, keepHeapTight } from './heap.ts';
import { createLog, type LogSettings } from './telemetry/log.ts';
import { printable } from './telemetry/printable.ts';
import type { Environment } from './tenant/connect.ts';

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

function environmentFor(settings: LogSettings): Environment & { log: ReturnType<typeof createLog> } {
  const log = createLog(settings, process.stderr);
  flushLog = () => log.flush();
  return { clock: systemClock, log, env: process.env };
}

function print(text: string): void {
  process.stdout.write(text);
}

const progress = progressOn(process.stderr);

/** Prints a command's report, and resolves with its exit status. */
async function show(coming: Promise<CommandOutput>, { output }: Pick<Settings, 'output'>): Promise<number> {
  const report = await coming.finally(() => progress(''));
  const lines = output === 'json' ? JSON.stringify(report.json, null, 2).split('\n') : report.lines;
  print(lines.map((line) => `${printable(line)}\n`).join(''));
  return report.status ?? (report.failed ? 1 : 0);
}

/** Resolves with the exit status. */
async function main(): Promise<number> {
  const invocation = parseArguments(process.argv.slice(2), CONTROLLER_NAMES, print);
  if (!invocation) return 0;
  if (invocation.command === 'fleet') {
    const settings = fleetSettingsFrom(invocation, process.env);
    const environment = environmentFor(settings.log);
    keepHeapTight();
    await fleet(settings, environment, stopSignal(environment.log));
    return 0;
  }
  if (invocation.flags['all-tenants']) {
    const settings = overviewSettingsFrom(invocation, process.env);
    const { command } = invocation;
    const ofAll = command === 'status' ? statusOfAll : command === 'doctor' ? doctorOfAll : impactOfAll;
    return show(withOverview(settings, environmentFor(settings.log), progress, ofAll), settings);
  }
  const settings = settingsFrom(invocation, process.env);
  const environment = environmentFor(settings.log);
  if (invocation.command === 'run') {
    keepHeapSmall();
    await run(settings, environment, stopSignal(environment.log));
    return 0;
  }
  if (invocation.command === 'cleanup') return show(cleanup(settings, environment, progress), settings);
  const commands = {
    status,
    doctor: (context: CommandContext) => doctor(context, settings.requireRunning),
    impact: (context: CommandContext) => impact(context, settings.question),
  };
  return show(withContext<CommandOutput>(settings, environment, commands[invocation.command]), settings);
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
