import type { Writable } from 'node:stream';
import { setImmediate, setTimeout } from 'node:timers/promises';
import winston from 'winston';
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

/**
 * One line for each entry, whatever its fields hold. Node.js queues what a full pipe does not take, without limit, so
 * lines are dropped while that queue is long.
 */
export function createLog(settings: LogSettings, stream: Writable): ProcessLog {
  let [dropped, reported] = [0, 0];
  const backlog = (): Promise<unknown> => new Promise((resolve) => stream.write('', resolve));
  const report = (): void => {
    const lines = dropped - reported;
    reported = dropped;
    at('warn')('Dropped log lines that nobody read', { lines });
  };
  const bounded = winston.format((entry) => {
    if (stream.writableLength < LONGEST_BACKLOG) return entry;
    if (dropped++ === reported) stream.write('', report);
    return false;
  });
  const line = winston.format.printf((entry) => {
    const { level, message: msg, fields } = entry as { level: string; message: string; fields: LogFields };
    const ts = new Date().toISOString();
    return printable(
      settings.format === 'json' ? JSON.stringify({ ts, level, msg, ...fields }) : textLine(ts, level, msg, fields),
    );
  });
  const logger = winston.createLogger({
    level: settings.level,
    format: line,
    transports: new winston.transports.Stream({ stream, format: bounded() }),
  });
  const at =
    (level: keyof Log): Log['info'] =>
    (message, fields = {}) => {
      // winston would format the line before it looks at the level.
      if (logger.isLevelEnabled(level)) logger.log({ level, message, fields });
    };
  return {
    debug: at('debug'),
    info: at('info'),
    warn: at('warn'),
    error: at('error'),
    get dropped() {
      return dropped;
    },
    async flush() {
      // Twice, since the end of the backlog may add the line that counts what was dropped.
      await Promise.race([setImmediate().then(backlog).then(backlog), setTimeout(FLUSH_DEADLINE)]);
    },
  };
}
