import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type Server } from 'node:net';

export const LOOPBACK = '127.0.0.1';
const PORTS = 4000;
/** Each worker of a parallel test run has a range of its own, so that none takes the port of another's stopped server. */
const FIRST_PORT = 15_000 + (Number(process.env.MOCHA_WORKER_ID ?? 3) % 4) * PORTS;

/**
 * Listens on a random loopback port below the ephemeral range, where no outgoing connection can take the port while
 * its server is down.
 */
export async function listen(server: Server): Promise<number> {
  for (let attempt = 1; ; attempt++) {
    const port = randomInt(FIRST_PORT, FIRST_PORT + PORTS);
    try {
      await once(server.listen(port, LOOPBACK), 'listening');
      return port;
    } catch (error) {
      if (attempt === 50) throw error;
    }
  }
}

export async function freePort(): Promise<number> {
  const server = createServer();
  const port = await listen(server);
  await once(server.close(), 'close');
  return port;
}

/** Repeats a start that lost its port to another process between choosing and binding it. */
export async function retryOnPortRace<T>(start: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await start();
    } catch (error) {
      if (attempt === 5 || !String(error).includes('address already in use')) throw error;
    }
  }
}
