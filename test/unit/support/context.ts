import { childOf } from '../../../informers/clock.ts';
import type { LogFields } from '../../../informers/log.ts';
import { virtualClock } from './clock.ts';

/** A clock, a log that remembers, and a signal to end things with. */
export function testContext() {
  const lines: (LogFields & { level: string; message: string })[] = [];
  const at = (level: string) => (message: string, fields?: LogFields) => void lines.push({ ...fields, level, message });
  const log = { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
  const end = childOf(new AbortController().signal);
  const warnings = () => lines.filter(({ level }) => level === 'warn');
  return { clock: virtualClock(), log, lines, warnings, end, signal: end.signal };
}
