import { once } from 'node:events';
import { chmodSync, readFileSync } from 'node:fs';
import http from 'node:http';
import net from 'node:net';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream';
import tls from 'node:tls';
import { expect } from 'chai';
import { generate } from 'selfsigned';
import { parse, stringify } from 'yaml';
import { systemClock as clock } from '../../informers/clock.ts';
import { Authority, SERVER_NAME, type KeyPair } from '../../hack/lab/authority.ts';
import { LOOPBACK } from '../../hack/lab/ports.ts';
import { User } from '../../hack/lab/user.ts';
import { Connection } from '../../informers/api/connection.ts';
import { Credentials } from '../../informers/api/credentials.ts';
import { channelOpener } from '../../informers/api/transport/open.ts';
import { need } from '../support/programs.ts';
import { useWorld } from '../support/world.ts';

const REVIEWS = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
const REVIEW = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' };
const EXEC = { apiVersion: 'client.authentication.k8s.io/v1', interactiveMode: 'Never' };
const IMPERSONATION = {
  as: 'zoë',
  'as-uid': 'u-1',
  'as-groups': ['équipe, 一', 'two'],
  'as-user-extra': { 'example.com/Scopes (all) 100%': ['a', 'b'] },
};

describe('a kubeconfig, side by side with kubectl', () => {
  const world = useWorld();
  let kubectl: string;
  let token: string;
  let files = 0;
  before(async function () {
    kubectl = await need(this, 'kubectl');
  });
  beforeEach(() => ({ token } = parse(world.lab.tenant.kubeconfig()).users[0].user));

  async function byUs(paths: string[], env: object) {
    const stop = new AbortController();
    const { signal } = stop;
    const ignore = () => undefined;
    const log = { debug: ignore, info: ignore, warn: ignore, error: ignore };
    const credentials = new Credentials({ kind: 'kubeconfig', paths }, { PATH: process.env.PATH, ...env }, clock);
    const api = new Connection({
      name: 'tenant',
      userAgent: 'test',
      open: channelOpener(clock),
      credentials,
      clock,
      log,
      signal,
    });
    try {
      return (await api.request({ method: 'POST', path: REVIEWS, body: REVIEW, signal })).status.userInfo;
    } catch (error) {
      return { refused: error.message };
    } finally {
      stop.abort();
    }
  }

  async function byKubectl(paths: string[], env: object) {
    const args = ['create', '--raw', REVIEWS, '-f', world.file(`review-${++files}`, JSON.stringify(REVIEW))];
    const { code, stdout, stderr } = await world
      .spawn(kubectl, args, { KUBECONFIG: paths.join(':'), ...env })
      .outcome();
    return code === 0 ? JSON.parse(stdout).status.userInfo : { refused: stderr };
  }

  function both(texts: string | Buffer | string[], env = {}) {
    const paths = [texts].flat().map((text) => world.file(`kubeconfig-${++files}`, text));
    return Promise.all([byUs(paths, env), byKubectl(paths, env)]);
  }

  /** Resolves with the user that the server took both for. */
  async function accepted(texts: string | Buffer | string[], env = {}) {
    const [ours, theirs] = await both(texts, env);
    expect(theirs.refused, 'kubectl').to.equal(undefined);
    expect(ours).to.eql(theirs);
    return ours;
  }

  async function refused(text: string, cause: RegExp, env = {}) {
    const [ours, theirs] = await both(text, env);
    expect(theirs, 'kubectl').to.have.property('refused');
    expect(ours.refused).to.match(cause);
  }

  const config = (cluster = {}, user?: object) => world.lab.tenant.kubeconfig({ cluster, user });
  const trusting = (server: string, ca?: string, user?: object) =>
    config({ server, 'certificate-authority-data': ca && btoa(ca) }, user);

  /** Ends TLS with these keys, and hands each socket on. */
  async function listen(keys: KeyPair, host: string, serve: (socket: tls.TLSSocket) => void) {
    const server = tls.createServer(keys, serve);
    await once(server.listen(0, host), 'listening');
    world.defer(() => void server.close());
    return `https://${net.isIPv6(host) ? `[${host}]` : host}:${server.address().port}`;
  }

  /** The tenant's API server behind another certificate, over HTTP/1.1. */
  function front(keys: KeyPair, host = LOOPBACK) {
    const { port, ca } = world.lab.tenant;
    return listen(keys, host, (socket) =>
      pipeline(socket, tls.connect({ host: LOOPBACK, port, ca }), socket, () => undefined),
    );
  }

  function plugin(script: string) {
    const command = world.file(`plugin-${++files}`, `#!/bin/sh\n${script}\n`);
    chmodSync(command, 0o700);
    return { ...EXEC, command: `./plugin-${files}` };
  }
  const answer = (status: object) =>
    `cat ${world.file(`answer-${++files}`, JSON.stringify({ apiVersion: EXEC.apiVersion, kind: 'ExecCredential', status }))}`;

  it('may trust an intermediate alone, but not its sibling', async () => {
    const { root } = await Authority.create('root');
    const options = { keyType: 'ec', algorithm: 'sha256', notBeforeDate: new Date(Date.now() - 3_600_000) };
    const issue = async (value, ca, extensions) => {
      const { cert, private: key } = await generate([{ name: 'commonName', value }], { ...options, ca, extensions });
      return { cert, key };
    };
    const [issuer, sibling] = await Promise.all(
      ['issuer', 'sibling'].map((name) => issue(name, root, [{ name: 'basicConstraints', cA: true, critical: true }])),
    );
    const leaf = await issue('server', issuer, [{ name: 'subjectAltName', altNames: [{ type: 7, ip: LOOPBACK }] }]);
    const url = await front({ ...leaf, cert: `${leaf.cert}\n${issuer.cert}` });
    await Promise.all([accepted(trusting(url, issuer.cert)), refused(trusting(url, sibling.cert), /certificate/)]);
  });

  it('may leave its authority to SSL_CERT_FILE or SSL_CERT_DIR', async () => {
    const { url, ca } = world.lab.tenant;
    const file = world.file('roots/lab.pem', ca);
    await Promise.all([
      accepted(trusting(url), { SSL_CERT_FILE: file }),
      accepted(trusting(url), { SSL_CERT_DIR: `${file}.absent:${dirname(file)}` }),
      refused(trusting(url), /certificate/),
      refused(trusting(url, (await Authority.create('other')).root.cert), /certificate/, { SSL_CERT_FILE: file }),
    ]);
  });

  it('may name an IPv6 address, which the certificate must hold', async function () {
    const authority = await Authority.create();
    const serving = async (ip) => front(await authority.server([], [ip]), '::1');
    const urls = await Promise.all(['::1', '::2'].map(serving)).catch(() => this.skip());
    const [right, wrong] = urls.map((url) => trusting(url, authority.root.cert));
    await Promise.all([accepted(right), refused(wrong, /altnames/)]);
  });

  it("may name an HTTPS proxy that the cluster's authority vouches for", async () => {
    const { authority, port } = world.lab.tenant;
    const tunnels = [];
    const proxy = http.createServer().on('connect', ({ url }, socket) => {
      tunnels.push(url);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      pipeline(socket, net.connect(port, LOOPBACK), socket, () => undefined);
    });
    const url = await listen(await authority.server(), LOOPBACK, (socket) => proxy.emit('connection', socket));
    await accepted(config({ server: `https://${SERVER_NAME}:${port}`, 'proxy-url': url }));
    expect(tunnels).to.eql([`${SERVER_NAME}:${port}`, `${SERVER_NAME}:${port}`]);
  });

  it('may impersonate a user with a UID, groups and extras, over either protocol', async () => {
    const { url, ca, authority } = world.lab.tenant;
    const urls = [url, await front(await authority.server())];
    for (const user of await Promise.all(urls.map((url) => accepted(trusting(url, ca, { token, ...IMPERSONATION }))))) {
      expect(user).to.include({ username: 'zoë', uid: 'u-1' });
      expect([user.groups.slice(0, 2), Object.values(user.extra)]).to.eql([IMPERSONATION['as-groups'], [['a', 'b']]]);
    }
  });

  it('may have an exec plugin that is told of the cluster, or gives a certificate', async () => {
    const { authority } = world.lab.tenant;
    const told = world.file('told', '');
    const extensions = [
      { name: 'client.authentication.k8s.io/exec', extension: { audience: 'blue', depth: [1, true] } },
    ];
    const informed = plugin(`printf '%s\\n' "$KUBERNETES_EXEC_INFO" >> ${told}; ${answer({ token })}`);
    const { cert: clientCertificateData, key: clientKeyData } = await authority.client('plugged');
    const [, user] = await Promise.all([
      accepted(
        config(
          { extensions, 'tls-server-name': SERVER_NAME },
          { exec: { ...informed, provideClusterInfo: true, args: null, env: null } },
        ),
      ),
      accepted(config({}, { exec: plugin(answer({ clientCertificateData, clientKeyData })) })),
    ]);
    const [one, other] = readFileSync(told, 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(one).to.eql(other);
    expect([one.spec.cluster.config.audience, user.username]).to.eql(['blue', 'plugged']);
  });

  it('may have a plugin that answers in YAML or has a PATH of its own, or an OIDC token', async () => {
    const yaml = stringify({ apiVersion: EXEC.apiVersion, kind: 'ExecCredential', status: { token } });
    const env = [{ name: 'PATH', value: '/nonexistent' }];
    const user = await User.create(world.lab.tenant);
    const oidc = { 'client-id': 'lab', 'idp-issuer-url': world.lab.tenant.url, 'id-token': user.token };
    const [{ username }] = await Promise.all([
      accepted(config({}, { 'auth-provider': { name: 'oidc', config: oidc } })),
      accepted(config({}, { exec: { ...EXEC, command: 'cat', args: [world.file('answer.yaml', yaml)], env } })),
    ]);
    expect(username).to.equal(user.username);
  });

  it('may have several kinds of credentials, of which the same one counts', async () => {
    const { authority } = world.lab.tenant;
    const { cert, key } = await authority.client('certified');
    const pair = world.file('pair.pem', `Bag Attributes\n${key}\n${cert}`.replaceAll('\n', '\r\n'));
    await Promise.all(
      [
        { token: 'stale', tokenFile: world.file('token', `${token}\n`) },
        { token, tokenFile: 'absent' },
        { token, exec: plugin('exit 1') },
        { token, 'client-key': 'absent' },
        { 'client-certificate': pair, 'client-key': pair, exec: plugin('exit 1') },
      ].map((user) => accepted(config({}, user))),
    );
  });

  it('may be broken where it is not in use, or be spread over files', async () => {
    const { clusters, users, contexts, ...rest } = parse(config());
    const littered = {
      ...rest,
      clusters: [
        { name: 'empty', cluster: {} },
        { name: 'lost', cluster: { 'certificate-authority': 'absent' } },
        ...clusters,
      ],
      users: [{ name: 'nobody', user: null }, { name: 'lost', user: { 'token-file': 'absent' } }, ...users],
      contexts: [
        { name: 'broken', context: { cluster: '', user: '' } },
        { name: 'bare' },
        { context: {} },
        ...contexts,
      ],
    };
    const spread = [{ users, clusters: null, 'current-context': '' }, { ...rest, contexts }, { clusters }];
    await Promise.all([accepted(stringify(littered)), accepted(spread.map((part) => stringify(part)))]);
  });

  it('may be written in any way that YAML and PEM allow', async () => {
    const { url, ca } = world.lab.tenant;
    const damaged = '-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n';
    await Promise.all(
      [
        JSON.stringify(parse(config()), null, '\t'),
        Buffer.from(`\ufeff${config().replaceAll('\n', '\r\n')}`, 'utf16le'),
        `---\ncurrent-context: replaced\n${config()}---\nkind: Other\n`,
        `login: &login {token: ${token}}\n${config({}, { merge: 'here' }).replace('merge: here', '<<: *login')}`,
        `one: &one x\nmany: [${'*one, '.repeat(150)}]\n${config()}`,
        config({ 'certificate-authority-data': '', 'insecure-skip-tls-verify': 'WORD' }).replace('WORD', 'yes'),
        config({ 'certificate-authority-data': btoa(ca).replace(/.{76}/g, '$&\n') }),
        trusting(`${url}/`, `# ours\n${damaged}${ca}`),
      ].map((text) => accepted(text)),
    );
  });
});
