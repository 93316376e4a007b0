import type { Api, ApiRequest } from '../../informers/api/api.ts';
import { Bucket } from '../../informers/api/bucket.ts';
import { TooLarge } from '../../informers/api/errors.ts';
import { childOf, sleep, type Clock } from '../../informers/clock.ts';
import { overriding } from '../../informers/api/overriding.ts';
import { isPage } from './pages.ts';

/** Characters a second for each kind of object, which is about 500 changes. */
const INTAKE = { qps: 2 << 20, burst: 16 << 20 };
/** Handling a change or an answer costs about as much as parsing this many characters. */
const LEAST_COST = 4 << 10;
/** A list waits for this much, so that the watch after it is not cut off at once. */
const HEADROOM = 4 << 20;
/** An API server stores no object above 1.5 MiB. */
const LONGEST_OBJECT = 4 << 20;
/** Of answers and watch events that have begun to arrive, and not ended. */
const MOST_UNFINISHED = 32 << 20;

/** `nodes` from the path of a Node, of its status or of all Nodes. */
const kindOf = (path: string): string =>
  /^\/(?:api|apis\/[^/]+)\/[^/]+\/(?:namespaces\/[^/]+\/)?([^/?]+)/.exec(path)?.[1] ?? '';

export interface IntakeOptions {
  clock: Clock;
  /** Told each time that a watch is cut off. */
  throttled: (kind: string) => void;
}

/**
 * Bounds what one tenant can make the process read. A watch that brings too much is cut off. Its cache is then stale
 * for about two seconds and catches up with one list, which costs the same however many changes it skips.
 */
export function withBoundedIntake(api: Api, { clock, throttled }: IntakeOptions): Api {
  const buckets = new Map<string, Bucket>();
  let unfinished = 0;

  /** Runs one exchange. `finished` is for a watch to call after each event. */
  async function metered<T>(
    { lane, signal, inHand }: { lane: string; signal: AbortSignal; inHand: number },
    run: (hooks: Pick<ApiRequest, 'signal' | 'received'>, finished: () => boolean) => Promise<T>,
  ): Promise<T> {
    const bucket = buckets.get(lane) ?? new Bucket(INTAKE, clock);
    buckets.set(lane, bucket);
    while (bucket.waitFor(inHand) > 0 && !signal.aborted) await sleep(clock, bucket.waitFor(inHand), signal);
    const exchange = childOf(signal);
    let own = 0;
    const finished = (): boolean => {
      bucket.take(Math.max(0, LEAST_COST - own));
      unfinished -= own;
      own = 0;
      return bucket.waitFor(0) === 0;
    };
    const received = (characters: number): void => {
      bucket.take(characters);
      own += characters;
      unfinished += characters;
      if (unfinished > MOST_UNFINISHED) exchange.abort(new TooLarge('too many large answers are arriving at once'));
    };
    try {
      return await run({ signal: exchange.signal, received }, finished);
    } finally {
      finished();
      exchange.abort(null);
    }
  }

  return overriding(api, {
    request<T>(request: ApiRequest): Promise<T> {
      const { path, signal, longestAnswer = LONGEST_OBJECT } = request;
      // A flood of changes does not keep us from writing.
      const [lane, inHand] = isPage(request) ? [kindOf(path), HEADROOM] : [`${kindOf(path)} answers`, 0];
      return metered({ lane, signal, inHand }, (hooks) => api.request<T>({ ...request, ...hooks, longestAnswer }));
    },
    watch(watch) {
      const lane = kindOf(watch.path);
      return metered({ lane, signal: watch.signal, inHand: 0 }, (hooks, finished) =>
        api.watch({
          ...watch,
          ...hooks,
          longestAnswer: LONGEST_OBJECT,
          line(text) {
            watch.line(text);
            if (finished()) return;
            throttled(lane);
            throw new Error('it changes faster than one tenant may');
          },
        }),
      );
    },
  });
}
