import { generate } from 'selfsigned';
import { LOOPBACK } from './ports.ts';

export interface KeyPair {
  cert: string;
  key: string;
}

/** A name in the serving certificate that resolves nowhere, for `tls-server-name` and proxies. */
export const SERVER_NAME = 'api.lab.invalid';

async function sign(commonName: string, options: Parameters<typeof generate>[1]): Promise<KeyPair> {
  const notBeforeDate = new Date(Date.now() - 3_600_000);
  const common = { keyType: 'ec', algorithm: 'sha256', notBeforeDate } as const;
  const pems = await generate([{ name: 'commonName', value: commonName }], { ...common, ...options });
  return { cert: `${pems.cert}\n`, key: pems.private };
}

/** A certificate authority. */
export class Authority {
  private constructor(readonly root: KeyPair) {}

  static async create(name = 'lab'): Promise<Authority> {
    return new Authority(
      await sign(name, {
        extensions: [
          { name: 'basicConstraints', cA: true, critical: true },
          { name: 'keyUsage', keyCertSign: true, digitalSignature: true, critical: true },
        ],
      }),
    );
  }

  server(names = ['localhost', SERVER_NAME], ips = [LOOPBACK]): Promise<KeyPair> {
    const altNames = [
      ...names.map((value) => ({ type: 2 as const, value })),
      ...ips.map((ip) => ({ type: 7 as const, ip })),
    ];
    return sign('server', {
      ca: this.root,
      extensions: [
        { name: 'extKeyUsage', serverAuth: true },
        { name: 'subjectAltName', altNames },
      ],
    });
  }

  client(username: string): Promise<KeyPair> {
    return sign(username, { ca: this.root, extensions: [{ name: 'extKeyUsage', clientAuth: true }] });
  }
}
