import type { Writable } from 'node:stream';
import { createLogger, format, transports } from 'winston';
import type { Log, LogFields } from '../../informers/log.ts';
import { printable } from './printable.ts';

export interface LogSettings {
  format: 'text' | 'json';
  level: keyof Log;
}

function textLine(ts: string, level: string, msg: string, fields: LogFields): string {
  const pairs = Object.entries(fields).flatMap(([key, value]) => {
    if (value === undefined) return [];
    return `${key}=${/^[\w./:@,+-]+$/.test(String(value)) ? String(value) : JSON.stringify(value)}`;
  });
  return [ts, level.toUpperCase().padEnd(5), msg, ...pairs].join(' ');
}

/** One line for each entry, whatever its fields hold. */
export function createLog(settings: LogSettings, stream: Writable): Log {
  const logger = createLogger({
    level: settings.level,
    transports: [new transports.Stream({ stream, eol: '\n' })],
    format: format.printf(({ level, message, fields }) => {
      const [ts, msg, values] = [new Date().toISOString(), message as string, fields as LogFields];
      const json = settings.format === 'json';
      return printable(json ? JSON.stringify({ ts, level, msg, ...values }) : textLine(ts, level, msg, values));
    }),
  });
  const at = (level: keyof Log): Log['info'] =>
    logger.isLevelEnabled(level)
      ? (message, fields = {}) => {
          // The lines of one turn of the event loop go out in one write.
          if (!stream.writableCorked) {
            stream.cork();
            setImmediate(() => stream.uncork());
          }
          logger.log({ level, message, fields });
        }
      : () => undefined;
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}
