import { someOf } from '../output.ts';

/** One result of `doctor`. Only `fail` makes the exit status 1, and `skip` could not be checked. */
export type Finding =
  | { check: string; status: 'ok'; message: string }
  | { check: string; status: 'skip' | 'warn' | 'fail'; message: string; fix: string };

export const ok = (check: string, message: string): Finding => ({ check, status: 'ok', message });
export const skip = (check: string, message: string): Finding => ({
  check,
  status: 'skip',
  message,
  fix: "To check it, run doctor with an administrator's credentials.",
});
export const warn = (check: string, message: string, fix: string): Finding => ({ check, status: 'warn', message, fix });
export const fail = (check: string, message: string, fix: string): Finding => ({ check, status: 'fail', message, fix });

/** The finding about some objects, if there are any. */
export const about = (items: readonly { name: string }[], finding: (names: string) => Finding): Finding[] =>
  items.length > 0 ? [finding(someOf(items.map(({ name }) => name)))] : [];
