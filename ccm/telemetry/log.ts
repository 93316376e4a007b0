import type { Writable } from 'node:stream';
import type { Log, LogFields } from '../../informers/log.ts';
import { printable } from './printable.ts';

export interface LogSettings {
  format: 'text' | 'json';
  level: keyof Log;
}

export interface ProcessLog extends Log {
  /** The lines lost so far because nobody was reading. */
  readonly dropped: number;
  /** Resolves when every line is written, or after a second. */
  flush(): Promise<void>;
}

const LEVELS: readonly (keyof Log)[] = ['debug', 'info', 'warn', 'error'];
/** In characters: several thousand lines. */
const LONGEST_BACKLOG = 1 << 20;
const FLUSH_DEADLINE = 1000;

function textLine(ts: string, level: string, msg: string, fields: LogFields): string {
  const pairs = Object.entries(fields).flatMap(([key, value]) => {
    if (value === undefined) return [];
    return `${key}=${/^[\w./:@,+-]+$/.test(String(value)) ? String(value) : JSON.stringify(value)}`;
  });
  return [ts, level.toUpperCase().padEnd(5), msg, ...pairs].join(' ');
}

function line(format: LogSettings['format'], level: keyof Log, msg: string, fields: LogFields): string {
  const ts = new Date().toISOString();
  const text = format === 'json' ? JSON.stringify({ ts, level, msg, ...fields }) : textLine(ts, level, msg, fields);
  return `${printable(text)}\n`;
}

/**
 * One line for each entry, whatever its fields hold. Node.js queues what a full pipe does not take, without limit, so
 * lines are dropped while that queue is long.
 */
export function createLog(settings: LogSettings, stream: Writable): ProcessLog {
  let dropped = 0;
  let reported = 0;

  const afterBacklog = (call: () => void): unknown => stream.write('', call);
  const report = (): void => {
    stream.write(line(settings.format, 'warn', 'Dropped log lines that nobody read', { lines: dropped - reported }));
    reported = dropped;
  };
  const at = (level: keyof Log): Log['info'] => {
    if (LEVELS.indexOf(level) < LEVELS.indexOf(settings.level)) return () => undefined;
    return (message, fields = {}) => {
      // A burst within one turn says nothing about the reader.
      if (stream.writableLength >= LONGEST_BACKLOG) stream.uncork();
      if (stream.writableLength >= LONGEST_BACKLOG) {
        if (dropped++ === reported) afterBacklog(report);
        return;
      }
      // The lines of one turn of the event loop go out in one write.
      if (!stream.writableCorked) {
        stream.cork();
        setImmediate(() => stream.uncork());
      }
      stream.write(line(settings.format, level, message, fields));
    };
  };
  return {
    debug: at('debug'),
    info: at('info'),
    warn: at('warn'),
    error: at('error'),
    get dropped() {
      return dropped;
    },
    flush: () =>
      new Promise((resolve) => {
        const timer = setTimeout(resolve, FLUSH_DEADLINE);
        // Twice, since the end of the backlog may add the line that counts what was dropped.
        afterBacklog(() =>
          afterBacklog(() => {
            clearTimeout(timer);
            resolve();
          }),
        );
      }),
  };
}
