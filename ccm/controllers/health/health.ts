import type { Observable } from 'rxjs';
import { groupBy } from '../../scheduling/groups.ts';
import { printable } from '../../telemetry/printable.ts';

/** Worst first. */
export const HEALTHS = ['Degraded', 'Unknown', 'AtRisk', 'Healthy'] as const;
export type Health = (typeof HEALTHS)[number];

/** One thing that is wrong with a tenant. The runbook has an entry for each reason. */
export interface Problem {
  health: Exclude<Health, 'Healthy'>;
  reason: string;
  /** It names no age, since a report is written whenever it changes. */
  message: string;
  /** What to do. A command in it holds only names that are known to be harmless in a shell. */
  fix: string;
  /** What it is about. While that has any problem, its age goes on counting. */
  subject: string;
  /** The milliseconds for which it is still ordinary, and does not count. */
  dueIn?: number;
  /** The milliseconds for which the infra cluster shows it to have lasted, so that a new replica counts on. */
  lasted?: number;
}

/** Each is absent while it is not known. */
export interface Census {
  nodes?: { ready: number; total: number };
  /** Under the machines that are up. */
  hosts?: number;
  zones?: number;
}

export interface TenantHealth extends Census {
  health: Health;
  /** Worst first. */
  problems: Omit<Problem, 'subject' | 'dueIn' | 'lasted'>[];
}

/** What one feature knows of a tenant's health. It reads only caches, so every replica and command finds the same. */
export interface HealthSource {
  /** Fires when `problems` may have changed. What it misses is noticed within half a minute. */
  changes: Observable<unknown>;
  problems(): readonly Problem[];
  census?: () => Census;
}

const MOST_OF_A_REASON = 5;
const LONGEST_TEXT = 400;

export const isDue = ({ dueIn = 0 }: Problem): boolean => !(dueIn > 0);

function bounded(text: string): string {
  const whole = printable(text.slice(0, LONGEST_TEXT + 1));
  return (whole.length > LONGEST_TEXT ? `${whole.slice(0, LONGEST_TEXT - 3)}...` : whole).replace(/\p{Cs}/gu, '?');
}

/** A tenant is as well as its worst problem. The result has a bounded size, and does not depend on their order. */
export function healthOf(found: readonly Problem[], census: Census = {}): TenantHealth {
  const rank = ({ health }: Problem): number => HEALTHS.indexOf(health);
  const inOrder = (a: string, b: string): number => Number(a > b) - Number(a < b);
  const sorted = found
    .filter(isDue)
    .sort((a, b) => rank(a) - rank(b) || inOrder(a.reason, b.reason) || inOrder(a.subject, b.subject))
    .filter(
      ({ reason, subject }, index, all) => reason !== all[index - 1]?.reason || subject !== all[index - 1]?.subject,
    );
  const problems = [...groupBy(sorted, ({ reason }) => reason).values()].flatMap((alike) =>
    alike.slice(0, MOST_OF_A_REASON).map(({ health, reason, message, fix }, index) => {
      const more = index === MOST_OF_A_REASON - 1 ? alike.length - MOST_OF_A_REASON : 0;
      return { health, reason, message: bounded(message) + (more > 0 ? ` (and ${more} more)` : ''), fix: bounded(fix) };
    }),
  );
  return { health: problems[0]?.health ?? 'Healthy', problems, ...census };
}

/** For a command, which looks once. */
export const healthNow = (sources: readonly HealthSource[], more: readonly Problem[] = []): TenantHealth =>
  healthOf(
    [...sources.flatMap((source) => source.problems()), ...more],
    sources.find((each) => each.census)?.census?.(),
  );
