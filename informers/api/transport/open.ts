import type { LookupFunction } from 'node:net';
import { TLSSocket } from 'node:tls';
import { childOf, onAbort, type Clock } from '../../clock.ts';
import type { Channel } from './channel.ts';
import { dial, type ServerAccess } from './dial.ts';
import { Http1Channel } from './http1-channel.ts';
import { Http2Channel } from './http2-channel.ts';

export type OpenChannel = (target: ServerAccess, signal: AbortSignal) => Promise<Channel>;

const DIAL_DEADLINE = 10_000;

async function inTime<T>(clock: Clock, signal: AbortSignal, run: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const attempt = childOf(signal);
  const cancel = clock.after(DIAL_DEADLINE, () => {
    attempt.abort(new Error(`no connection in ${DIAL_DEADLINE / 1000} s`));
  });
  try {
    return await run(attempt.signal);
  } finally {
    cancel();
    attempt.abort();
  }
}

/** Opens HTTP/2 where the server offers it, and HTTP/1.1 where not. `lookup` replaces the system's resolver. */
export function channelOpener(clock: Clock, lookup?: LookupFunction): OpenChannel {
  return (target, until) =>
    inTime(clock, until, async (signal) => {
      const socket = await dial(target, { signal, protocols: ['h2', 'http/1.1'], lookup });
      const server = new URL(target.server);
      if (!(socket instanceof TLSSocket && socket.alpnProtocol === 'h2')) {
        return new Http1Channel(server, socket, clock, (closed) =>
          inTime(clock, closed, (signal) => dial(target, { signal, protocols: ['http/1.1'], lookup })),
        );
      }
      const channel = new Http2Channel(server, socket, clock);
      const release = onAbort(signal, () => channel.close(signal.reason as Error));
      await channel.ready.finally(release);
      return channel;
    });
}
