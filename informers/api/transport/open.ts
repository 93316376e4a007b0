import type { LookupFunction } from 'node:net';
import { TLSSocket } from 'node:tls';
import { childOf, type Clock } from '../../clock.ts';
import type { Channel } from './channel.ts';
import { dial, type Target } from './dial.ts';
import { Http1Channel } from './http1-channel.ts';
import { Http2Channel } from './http2-channel.ts';

export type OpenChannel = (target: Target, signal: AbortSignal, onPong: () => void) => Promise<Channel>;

const DIAL_DEADLINE = 10_000;

/** Opens HTTP/2 where the server offers it, and HTTP/1.1 where not. `lookup` replaces the system's resolver. */
export function channelOpener(clock: Clock, lookup?: LookupFunction): OpenChannel {
  return async (target, signal, onPong) => {
    const attempt = childOf(signal);
    const cancel = clock.after(DIAL_DEADLINE, () => {
      attempt.abort(new Error(`no connection in ${DIAL_DEADLINE / 1000} s`));
    });
    try {
      const socket = await dial(target, { signal: attempt.signal, protocols: ['h2', 'http/1.1'], lookup });
      const server = new URL(target.server);
      return socket instanceof TLSSocket && socket.alpnProtocol === 'h2'
        ? new Http2Channel(server, socket, clock, onPong)
        : new Http1Channel(server, socket, clock, (until) =>
            dial(target, { signal: until, protocols: ['http/1.1'], lookup }),
          );
    } finally {
      cancel();
      attempt.abort();
    }
  };
}
