import type { IncomingMessage } from 'node:http';
import { get, type RequestOptions } from 'node:https';
import { text } from 'node:stream/consumers';
import type { TLSSocket } from 'node:tls';
import { expect } from 'chai';
import { Authority } from '../../hack/lab/authority.ts';
import { freePort, LOOPBACK } from '../../hack/lab/ports.ts';
import { User, type Grant } from '../../hack/lab/user.ts';
import { useWorld } from '../support/world.ts';

describe('the secure port', () => {
  const world = useWorld();

  /** Starts the controller, and gives a client for its port. */
  async function serve(args: string[], trust: RequestOptions) {
    const port = await freePort();
    const ccm = await world.start({ args: [`--secure-port=${port}`, '-v=4', ...args] });
    const ask = async (path: string, options: RequestOptions = {}) => {
      const response = await new Promise<IncomingMessage>((resolve, reject) => {
        get({ host: LOOPBACK, port, path, agent: false, ...trust, ...options }, resolve).on('error', reject);
      });
      const cipher = (response.socket as TLSSocket).getCipher().standardName;
      return { status: response.statusCode, cipher, body: await text(response) };
    };
    const status = (path: string, options?: RequestOptions) =>
      ask(path, options).then(
        ({ status }) => status,
        () => 'no handshake',
      );
    return { ccm, ask, status };
  }

  async function newUser(grants: Grant[]) {
    const user = await User.create(world.lab.infra, grants);
    world.defer(() => user.revoke());
    return user;
  }

  const bearer = (token: string) => ({ headers: { authorization: `Bearer ${token}` } });

  it('serves health to all and metrics to those whom the API server allows, with a self-signed certificate', async () => {
    const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'system:auth-delegator' };
    const scrapes = [
      { nonResourceURLs: ['/metrics'], verbs: ['get'] },
      { apiGroups: [''], resources: ['pods'], verbs: ['list'] },
    ];
    const [reviewer, scraper, stranger] = await Promise.all([[{ roleRef }], [{ rules: scrapes }], []].map(newUser));
    const kubeconfig = world.file('reviewer', reviewer!.kubeconfig());
    const args = [`--authentication-kubeconfig=${kubeconfig}`, `--authorization-kubeconfig=${kubeconfig}`];
    const { ccm, ask, status } = await serve(args, { rejectUnauthorized: false });

    for (const path of ['/healthz', '/livez', '/readyz']) expect(await status(path)).to.equal(200);
    expect(await status('/metrics')).to.be.oneOf([401, 403]);
    expect(await status('/metrics', bearer('not-a-token'))).to.equal(401);
    expect(await status('/metrics', bearer(stranger!.token))).to.equal(403);
    expect((await ask('/metrics', bearer(scraper!.token))).body).to.include('kubevirt_ccm_build_info');
    for (const { token } of [reviewer!, scraper!, stranger!]) expect(ccm.process.stderr).to.not.include(token);
  });

  it('serves its own certificate with the given cipher suites, and an always-allowed /metrics to all', async () => {
    const authority = await Authority.create();
    const { cert, key } = await authority.server();
    const suite = 'TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384';
    const args = [
      `--tls-cert-file=${world.file('tls.crt', cert)}`,
      `--tls-private-key-file=${world.file('tls.key', key)}`,
      `--tls-cipher-suites=${suite},TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256`,
      '--authorization-always-allow-paths=/healthz,/metrics',
    ];
    const { ask, status } = await serve(args, { ca: authority.root.cert });
    expect(await ask('/metrics', { maxVersion: 'TLSv1.2' })).to.include({ status: 200, cipher: suite });
    expect(await status('/metrics', { minVersion: 'TLSv1.3' })).to.equal(200);
    const unlisted = { maxVersion: 'TLSv1.2', ciphers: 'ECDHE-ECDSA-AES128-GCM-SHA256' } as const;
    expect(await status('/metrics', unlisted)).to.equal('no handshake');
  });

  it('obeys --tls-min-version, and keeps /metrics shut when there is no server to ask', async () => {
    const { status } = await serve(['--tls-min-version=VersionTLS13'], { rejectUnauthorized: false });
    expect(await status('/healthz', { maxVersion: 'TLSv1.2' })).to.equal('no handshake');
    expect(await status('/healthz')).to.equal(200);
    expect(await status('/metrics')).to.be.oneOf([401, 403]);
    expect(await status('/metrics', bearer('not-a-token'))).to.be.oneOf([401, 403]);
  });
});
