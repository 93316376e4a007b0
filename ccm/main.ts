import { systemClock } from '../informers/clock.ts';
import manifest from '../package.json' with { type: 'json' };
import { parseArguments } from './config/arguments.ts';
import { doctor } from './commands/doctor.ts';
import { status } from './commands/status.ts';
import { UsageError } from './config/usage-error.ts';
import { keepHeapSmall } from './heap.ts';
import { Manager, type Environment } from './manager.ts';
import { settingsFrom, type Settings } from './config/settings.ts';
import { createLog } from './telemetry/log.ts';
import { printable } from './telemetry/printable.ts';

async function run(settings: Settings, environment: Environment): Promise<void> {
  const { log } = environment;
  const controllers = Object.entries(settings.features).flatMap(([name, on]) => (on ? name : []));
  log.info('Starting', {
    version: manifest.version,
    controllers: controllers.join(','),
    dryRun: settings.flags['dry-run'] || undefined,
  });
  if (settings.ignored.length > 0)
    log.info('Ignoring flags that mean nothing here', { flags: settings.ignored.join(' ') });
  for (const detail of settings.warnings) log.warn('Check the cloud config', { detail });

  keepHeapSmall();
  const stop = new AbortController();
  for (const signal of ['SIGTERM', 'SIGINT']) {
    process.on(signal, () => {
      log.info('Stopping', { signal });
      stop.abort();
    });
  }
  await new Manager(settings, environment).run(stop.signal);
}

/** Resolves with the exit status. */
async function main(): Promise<number> {
  const print = (text: string): void => void process.stdout.write(text);
  const invocation = parseArguments(process.argv.slice(2), print);
  if (!invocation) return 0;
  const settings = settingsFrom(invocation, process.env);
  const { command, flags } = settings;
  // The read-only commands report faults in their own output.
  const level = flags.v >= 4 ? 'debug' : command === 'run' ? 'info' : 'error';
  const log = createLog({ format: flags['logging-format'], level }, process.stderr);
  const environment = { clock: systemClock, log, env: process.env };
  if (command === 'run') return run(settings, environment).then(() => 0);

  const manager = new Manager(settings, environment);
  try {
    const report = await (command === 'status' ? status : doctor)(manager, systemClock);
    const lines = flags.output === 'json' ? JSON.stringify(report.json, null, 2).split('\n') : report.lines;
    print(lines.map((line) => `${printable(line)}\n`).join(''));
    return report.failed ? 1 : 0;
  } finally {
    manager.close();
  }
}

/** Exits once output is flushed, without waiting for a scraper's idle socket or a resolver that hangs. */
function exit(code: number): void {
  setImmediate(() => process.stdout.write('', () => process.stderr.write('', () => process.exit(code))));
}

// A reader that has gone away, as `| head` does, is no fault of ours.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);

main().then(exit, (error: unknown) => {
  if (!(error instanceof UsageError)) throw error;
  for (const line of error.message.split('\n')) process.stderr.write(`error: ${printable(line)}\n`);
  exit(1);
});
