import { LRUCache } from 'lru-cache';
import { backoff, sleep, type Clock } from '../clock.ts';
import type { ApiRequest } from './api.ts';
import { Away, type ApiError } from './errors.ts';

/** This many different requests must fail in a row before the fault is taken for their resource's. */
const FAILURES_TO_CLOSE = 3;
const PAUSE_CAP = 2000;
/** A tenant chooses its namespaces, and so the number of lanes. */
const MOST_LANES = 256;
const MOST_HELD = 256;

type Request = Pick<ApiRequest, 'method' | 'path' | 'body'>;

interface Gate {
  failed: Set<string>;
  closings: number;
  closed?: Away;
}

/**
 * The reads, the watches or the writes of one resource in one namespace. A webhook fails only writes, and on the infra
 * cluster each namespace is another tenant.
 */
export function laneOf({ method, path }: Request): string {
  const [, group = '', namespace, plural, subresource] =
    /^\/(?:api|apis\/([^/]+))\/[^/]+(?:\/namespaces\/([^/?]+))?\/([^/?]+)(?:\/[^/?]+(\/[^/?]+)?)?/.exec(path) ?? [];
  const kind = method !== 'GET' ? 'writes' : /[?&]watch=/.test(path) ? 'watches' : 'reads';
  const resource = `${plural ?? 'other paths'}${group && `.${group}`}${subresource ?? ''}`;
  return `${kind} of ${resource}${namespace ? ` in ${namespace}` : ''}`;
}

/** The same for a request and its retries. */
function identityOf({ path, body }: Request): string {
  const name = (body as { metadata?: { name?: string } } | undefined)?.metadata?.name ?? '';
  const [object = '', search] = path.split('?');
  const query = new URLSearchParams(search);
  return [object, name, query.get('fieldSelector'), query.get('labelSelector')].join(' ');
}

/**
 * Holds back a request until its Retry-After is over, and pauses a lane in which different requests get nothing but 429
 * or 5xx. A lane that works takes no memory.
 */
export class CircuitBreaker {
  // By size, since `max` takes all its memory at once.
  private readonly breaker = new LRUCache<string, Gate>({ maxSize: MOST_LANES, sizeCalculation: () => 1 });
  private readonly held = new Map<string, Away>();

  constructor(
    private readonly clock: Clock,
    private readonly signal: AbortSignal,
  ) {}

  /** Throws `Away` while the request is held back or its lane is paused. */
  pass(request: Request): void {
    if (this.breaker.size + this.held.size === 0) return;
    const lane = laneOf(request);
    const closed = this.breaker.get(lane)?.closed ?? this.held.get(`${lane} ${identityOf(request)}`);
    if (closed) throw closed;
  }

  served(request: Request): void {
    if (this.breaker.size === 0) return;
    const lane = laneOf(request);
    // Urgent requests pass a closed gate, and their success says nothing of the server's wish that the rest wait.
    if (!this.breaker.get(lane)?.closed) this.breaker.delete(lane);
  }

  failed(request: Request, error: ApiError): void {
    const lane = laneOf(request);
    this.hold(`${lane} ${identityOf(request)}`, error);
    const gate = this.breaker.get(lane) ?? { failed: new Set(), closings: 0 };
    this.breaker.set(lane, gate);
    if (gate.closed || gate.failed.add(identityOf(request)).size < FAILURES_TO_CLOSE) return;

    gate.failed.clear();
    const pause = (error.retryAfter ?? 0) + backoff(++gate.closings, 200, PAUSE_CAP);
    const back = sleep(this.clock, pause, this.signal).then(() => (gate.closed = undefined));
    gate.closed = new Away(`${lane} are paused: ${error.message}`, back);
  }

  private hold(key: string, { retryAfter, message }: ApiError): void {
    if (!retryAfter || this.held.has(key) || this.held.size >= MOST_HELD) return;
    const back = sleep(this.clock, retryAfter, this.signal).then(() => {
      this.held.delete(key);
    });
    this.held.set(key, new Away(`the server asked this request to wait: ${message}`, back));
  }
}
