import { readFileSync } from 'node:fs';
import type { RequestListener } from 'node:http';
import https from 'node:https';
import net from 'node:net';
import { createSecureContext, type SecureContextOptions, type SecureVersion } from 'node:tls';
import { every, type Clock } from '../../informers/clock.ts';
import { messageOf } from '../../informers/api/errors.ts';
import type { Log } from '../../informers/log.ts';

export interface TlsSettings {
  files?: { cert: string; key: string };
  minVersion: SecureVersion;
  /** By OpenSSL's names. */
  ciphers: readonly string[];
}

type KeyPair = Pick<SecureContextOptions, 'cert' | 'key'>;

const RELOAD_INTERVAL = 5000;

async function selfSigned(): Promise<KeyPair> {
  const { generate } = await import('selfsigned');
  const altNames = [
    { type: 2 as const, value: 'localhost' },
    { type: 7 as const, ip: '127.0.0.1' },
  ];
  // RSA, because a list of cipher suites written for the Go controller's RSA key may allow no other.
  const pair = await generate([{ name: 'commonName', value: 'localhost' }], {
    keySize: 2048,
    algorithm: 'sha256',
    extensions: [{ name: 'subjectAltName', altNames }],
  });
  return { cert: pair.cert, key: pair.private };
}

/** An HTTPS server with the operator's certificate, followed on disk, or with one made when the first client comes. */
export function secureServer(
  settings: TlsSettings,
  handler: RequestListener,
  { clock, log, signal }: { clock: Clock; log: Log; signal: AbortSignal },
): net.Server {
  const { files, minVersion } = settings;
  const base = { minVersion, ciphers: settings.ciphers.join(':') || undefined };
  const server = https.createServer(base, handler);
  if (!files) {
    // Most installs never use this port, and should not pay for a key and the library that makes it.
    let ready: Promise<void> | undefined;
    return net.createServer({ pauseOnConnect: true }, (socket) => {
      socket.on('error', () => undefined);
      ready ??= selfSigned().then((pair) => server.setSecureContext({ ...base, ...pair }));
      ready.then(
        () => server.emit('connection', socket),
        (error: unknown) => {
          log.error('Cannot make a certificate', { cause: messageOf(error) });
          socket.destroy();
        },
      );
    });
  }

  followCertificate(server, files, base, { clock, log, signal });
  return server;
}

/** Throws if the files are no key pair now. If they stop being one later, the last good pair stays. */
function followCertificate(
  server: https.Server,
  files: { cert: string; key: string },
  base: SecureContextOptions,
  { clock, log, signal }: { clock: Clock; log: Log; signal: AbortSignal },
): void {
  let loaded = '';
  const load = (): void => {
    const pair = { cert: readFileSync(files.cert, 'utf8'), key: readFileSync(files.key, 'utf8') };
    if (pair.cert + pair.key === loaded) return;
    if (!pair.cert.trim() || !pair.key.trim()) throw new Error('the certificate or its key is empty');
    createSecureContext(pair);
    server.setSecureContext({ ...base, ...pair });
    loaded = pair.cert + pair.key;
  };
  load();
  every(clock, RELOAD_INTERVAL, signal, () => {
    try {
      load();
    } catch (error) {
      log.warn('Keeping the last serving certificate', { cause: messageOf(error) });
    }
  });
}
