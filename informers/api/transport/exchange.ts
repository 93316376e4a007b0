import type { V1Status } from '@kubernetes/client-node';
import { onAbort, type Clock } from '../../clock.ts';
import { ApiError, TooLarge } from '../errors.ts';
import { Repeatable, type Channel, type Head, type Outgoing } from './channel.ts';

/** A watch: its body is taken a line at a time. */
export interface LineReader {
  /** The time limit that the server was given. */
  seconds: number;
  opened(): void;
  /** May throw, which ends the exchange with that error. */
  line(text: string): void;
}

export interface ExchangeOptions {
  signal: AbortSignal;
  clock: Clock;
  deadline: number;
  longestAnswer?: number;
  reader?: LineReader;
  serverTime(): number;
  onHead(head: Head): void;
  onData(characters: number): void;
}

/** The path to the server failed, as opposed to the server refusing or the caller giving up. */
export class NetworkError extends Error {}
export class DeadlineError extends NetworkError {}

/** The most text held for one response or one watch event. An API server stores no object above 1.5 MiB. */
const LONGEST_BODY = 64 << 20;
/** How long a watch may outlast its time limit. */
const WATCH_GRACE = 10_000;
const LONGEST_RETRY_AFTER = 300_000;

/** Reads a Retry-After header, which gives seconds or a date. */
function waitFrom(header: string | undefined, serverTime: number): number | undefined {
  if (header === undefined) return undefined;
  const ms = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - serverTime;
  return ms > 0 ? Math.min(ms, LONGEST_RETRY_AFTER) : undefined;
}

function statusFrom(text: string): V1Status {
  try {
    const status = JSON.parse(text) as V1Status | null;
    return status?.kind === 'Status' ? status : {};
  } catch {
    return {};
  }
}

/** Sends one request and resolves with its body. A watch's last line counts only if its line end arrived. */
export function exchange(channel: Channel, request: Outgoing, options: ExchangeOptions): Promise<string> {
  const { signal, clock, reader, longestAnswer = LONGEST_BODY } = options;
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    if (!channel.usable) throw new NetworkError('the connection has ended', { cause: new Repeatable() });
    let status = 0;
    let retryAfter: string | undefined;
    let text = '';
    let settled = false;
    const succeeded = (): boolean => status >= 200 && status < 300;
    const settle = (error?: Error): void => {
      settled = true;
      cancelTimer();
      release();
      if (error === undefined) resolve(text);
      else reject(error);
    };
    const abandon = (error: unknown): void => {
      settle(error as Error);
      cancel();
    };
    const bounded = (answer: string): string => {
      if (answer.length <= longestAnswer) return answer;
      const size = longestAnswer >= 1 << 20 ? `${longestAnswer >> 20} MiB` : `${longestAnswer} characters`;
      throw new TooLarge(`a response is over ${size}`);
    };
    const limit = (ms: number): (() => void) =>
      clock.after(ms, () => abandon(new DeadlineError(`no answer in ${ms / 1000} s`)));

    const cancel = channel.send(request, {
      head(head) {
        if (settled) return;
        ({ status, retryAfter } = head);
        // Thrown into the socket's event, it would end the process.
        try {
          options.onHead(head);
          if (!reader || !succeeded()) return;
          cancelTimer();
          cancelTimer = limit(reader.seconds * 1000 + WATCH_GRACE);
          reader.opened();
        } catch (error) {
          abandon(error);
        }
      },
      data(chunk) {
        if (settled) return;
        text += chunk;
        try {
          options.onData(chunk.length);
          if (reader && succeeded() && chunk.includes('\n')) {
            const lines = text.split('\n');
            text = lines.pop() ?? '';
            for (const line of lines) if (bounded(line).trim()) reader.line(line);
          }
          bounded(text);
        } catch (error) {
          abandon(error);
        }
      },
      end(error) {
        if (settled) return;
        if (error) settle(new NetworkError(error.message, { cause: error }));
        else if (succeeded()) settle();
        else settle(new ApiError(status, statusFrom(text), waitFrom(retryAfter, options.serverTime())));
      },
    });
    let cancelTimer = limit(options.deadline);
    const release = onAbort(signal, () => abandon(signal.reason));
  });
}
