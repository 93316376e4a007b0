import { isDeepStrictEqual } from 'node:util';
import { BehaviorSubject } from 'rxjs';
import { childOf, onAbort, type Clock } from '../../../informers/clock.ts';
import { contained } from '../../../informers/crashes.ts';
import { subscribeUntil } from '../../../informers/until.ts';
import { groupBy } from '../../scheduling/groups.ts';
import { gauge, type SetGauge } from '../../telemetry/meter.ts';
import { healthOf, isDue, type Census, type HealthSource, type Problem, type TenantHealth } from './health.ts';

export const HEALTH_METRICS = {
  health: gauge('kubevirt_ccm_tenant_health', "1 for the tenant's health.", 'health'),
  problems: gauge('kubevirt_ccm_tenant_problems', 'What is wrong with the tenant.', 'health', 'reason'),
  longest: gauge(
    'kubevirt_ccm_longest_problem_seconds',
    'How long one worker or Service has been degraded without a break.',
    'reason',
  ),
};

/** Changes come in bursts, and the steps of one write often undo each other. */
const SETTLE = 250;
/** A large tenant is judged less often, so that this takes at most a twentieth of the time. */
const REST = 20;
const RECHECK = 30_000;

/** Keeps one tenant's health up to date. A change has only its own source asked again. */
export class HealthMonitor {
  /** Emits only when it differs. Nothing until the first look. */
  readonly health = new BehaviorSubject<TenantHealth | undefined>(undefined);
  private following?: AbortController;
  /** By subject. */
  private degradedSince = new Map<string, number>();
  private tallies: (Pick<Problem, 'health' | 'reason'> & { count: number; since: number })[] = [];

  /** `ground` is always among the sources, and its change has all of them asked again. */
  constructor(
    private readonly clock: Clock,
    private readonly ground?: HealthSource,
  ) {}

  /** From now on these sources decide, in place of any before them. */
  follow(given: readonly HealthSource[], until: AbortSignal): void {
    const { clock, ground } = this;
    const sources = ground ? [...given, ground] : given;
    this.following?.abort();
    this.following = childOf(until);
    const { signal } = this.following;
    const known = new Map<HealthSource, { problems: readonly Problem[]; census?: Census; expires: number }>();
    let next: { at: number; cancel: () => void } | undefined;
    let delay = SETTLE;

    const lookIn = (ms: number): void => {
      const at = clock.now() + Math.max(ms, delay);
      if (signal.aborted || (next && next.at <= at)) return;
      next?.cancel();
      next = { at, cancel: clock.after(at - clock.now(), () => contained(signal, look)) };
    };
    const look = (): void => {
      const start = clock.now();
      next = undefined;
      // What time has changed for one source, such as the trust in a cache, it may have for the others.
      if ([...known.values()].some(({ expires }) => expires <= start)) known.clear();
      const answers = sources.map((source) => {
        const last = known.get(source);
        if (last) return last;
        const problems = source.problems();
        const lasts = problems.reduce((least, { dueIn = 0 }) => (dueIn > 0 ? Math.min(least, dueIn) : least), RECHECK);
        const answer = { problems: problems.filter(isDue), census: source.census?.(), expires: start + lasts };
        known.set(source, answer);
        return answer;
      });
      this.publish(
        answers.flatMap(({ problems }) => problems),
        answers.find(({ census }) => census)?.census,
      );
      delay = Math.max(SETTLE, (clock.now() - start) * REST);
      lookIn(Math.min(...answers.map(({ expires }) => expires)) - clock.now());
    };

    for (const source of sources) {
      subscribeUntil(signal, source.changes, () => {
        if (!known.delete(source)) return;
        if (source === ground) known.clear();
        lookIn(0);
      });
    }
    onAbort(signal, () => next?.cancel());
    lookIn(0);
  }

  measure(set: SetGauge): void {
    set(HEALTH_METRICS.health, 1, { health: this.health.value?.health ?? 'Unknown' });
    for (const { health, reason, count, since } of this.tallies) {
      set(HEALTH_METRICS.problems, count, { health, reason });
      if (health === 'Degraded') set(HEALTH_METRICS.longest, (this.clock.now() - since) / 1000, { reason });
    }
  }

  private publish(problems: readonly Problem[], census: Census | undefined): void {
    const now = this.clock.now();
    const since = ({ subject, lasted = 0 }: Problem): number => this.degradedSince.get(subject) ?? now - lasted;
    const degraded = problems.filter(({ health }) => health === 'Degraded');
    this.degradedSince = new Map(degraded.map((problem) => [problem.subject, since(problem)]));
    this.tallies = [...groupBy(problems, ({ reason }) => reason)].map(([reason, alike]) => ({
      health: alike[0]?.health ?? 'Unknown',
      reason,
      count: alike.length,
      since: alike.reduce((first, problem) => Math.min(first, since(problem)), now),
    }));
    const health = healthOf(problems, census);
    if (!isDeepStrictEqual(health, this.health.value)) this.health.next(health);
  }
}
