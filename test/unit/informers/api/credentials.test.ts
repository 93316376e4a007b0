import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { explain } from '../../../../informers/api/credential-files.ts';
import { Credentials } from '../../../../informers/api/credentials.ts';
import { virtualClock } from '../../support/clock.ts';

describe('credentials', () => {
  let folder: string;
  beforeEach(() => (folder = mkdtempSync(join(tmpdir(), 'credentials-'))));
  afterEach(() => rmSync(folder, { recursive: true }));

  const write = (name: string, content: string | Buffer) => {
    writeFileSync(join(folder, name), content);
    return join(folder, name);
  };
  const kubeconfig = (name: string, server: string, user = {}) =>
    JSON.stringify({
      'current-context': name,
      contexts: [{ name, context: { cluster: 'shared', user: name } }],
      clusters: [{ name: 'shared', cluster: { server } }],
      users: [{ name, user }],
    });
  const load = (source, env = {}) => new Credentials(source, env, virtualClock()).load(new AbortController().signal);
  const loadFiles = (paths: string[], context?: string) => load({ kind: 'kubeconfig', paths, context });

  it("come from the Pod's service account, namespace included", async () => {
    for (const [name, text] of Object.entries({ 'ca.crt': 'CA', token: 'T\n', namespace: 'own\n' })) write(name, text);
    const env = { KUBERNETES_SERVICE_HOST: 'fd00::1', KUBERNETES_SERVICE_PORT: '6443' };
    const { target, headers, namespace } = await load({ kind: 'in-cluster', folder }, env);
    expect([target.server, target.ca, headers.Authorization, namespace]).to.eql([
      'https://[fd00::1]:6443',
      'CA',
      'Bearer T',
      'own',
    ]);
  });

  it('merge several files as kubectl does: the first to define a name wins', async () => {
    const paths = [
      join(folder, 'absent'),
      write('a', kubeconfig('a', 'https://a')),
      write('b', kubeconfig('b', 'https://b', { token: 'B' })),
    ];
    const { target, headers } = await loadFiles(paths, 'b');
    expect([target.server, headers.Authorization]).to.eql(['https://a', 'Bearer B']);
  });

  it('read a UTF-16 kubeconfig, a tokenFile beside it and a server with a path', async () => {
    write('token', 'T');
    const text = `\ufeff${kubeconfig('a', 'https://a/k8s/c-1/', { tokenFile: 'token' })}`;
    const { target, headers } = await loadFiles([write('a', Buffer.from(text, 'utf16le'))]);
    expect([target.server, headers.Authorization]).to.eql(['https://a/k8s/c-1', 'Bearer T']);
  });

  it('name the line of a syntax error without quoting it', async () => {
    const path = write('a', 'users:\n- user: {token: "s3cret}\n');
    const error = await loadFiles([path]).catch((fault) => fault);
    expect(error.message)
      .to.match(/line \d is not valid YAML$/)
      .and.not.include('s3cret');
  });

  it('name the slips of copying and editing', async () => {
    for (const [text, slip] of [
      ['users:\n\t- name: a\n', 'line 2 is indented with a tab'],
      ['kind:\u00a0Config\nusers: []\n', 'line 1 has a no-break space'],
      ['```yaml\nusers: []\n```\n', 'line 1 is not valid YAML'],
      ['// ours\n{\n"users": []\n}', 'line 1 is not valid YAML'],
    ]) {
      expect((await loadFiles([write('a', text)]).catch((fault) => fault)).message).to.include(slip);
    }
  });

  it('run no plugin for a user who has others', async () => {
    const exec = { command: '/bin/sh', args: ['-c', `echo '{"status": {"token": "T"}}'`] };
    const [cert, key] = ['-----BEGIN CERTIFICATE-----', '-----BEGIN PRIVATE KEY-----'];
    const user = { 'client-certificate-data': btoa(cert), 'client-key-data': btoa(key), exec };
    const { target, headers } = await loadFiles([write('a', kubeconfig('a', 'https://a', user))]);
    expect([target.cert, target.key, headers]).to.eql([cert, key, {}]);
  });

  it('refuse an authority that insecure-skip-tls-verify would leave unchecked', async () => {
    const config = JSON.parse(kubeconfig('a', 'https://a'));
    const ca = btoa('-----BEGIN CERTIFICATE-----');
    Object.assign(config.clusters[0].cluster, { 'certificate-authority-data': ca, 'insecure-skip-tls-verify': true });
    const error = await loadFiles([write('a', JSON.stringify(config))]).catch((fault) => fault);
    expect(error.message).to.include('has both an authority and insecure-skip-tls-verify');
  });

  const FAULTS = [
    [{ 'auth-provider': { name: 'gcp', config: { 'id-token': 's3cret' } } }, 'use an exec plugin'],
    [{ 'as-groups': ['s3cret'] }, 'but no "as"'],
    [{ as: 's3cret\nX: y' }, 'control character'],
    [{ as: 'u', 'as-groups': 's3cret' }, '"as-groups" that is not a list'],
    [{ token: { s3cret: 1 } }, 'user "a" has a value for "token" that is not text'],
    [{ token: 's3cret\nmore' }, 'not one line'],
    [{ tokenFile: 'absent' }, 'absent does not exist'],
    [{ 'client-certificate-data': btoa('s3cret') }, 'no PEM certificate in client-certificate-data'],
    [{ 'client-certificate-data': '-----BEGIN s3cret' }, 'which takes base64'],
    [{ 'client-certificate-data': btoa('-----BEGIN CERTIFICATE-----') }, 'a client certificate but no key'],
    [{ exec: { args: ['s3cret'] } }, 'has no command'],
    [{ exec: { command: 'true', args: ['s3cret\0'] } }, 'NUL'],
  ] as const;
  for (const [user, cause] of FAULTS) {
    it(`say "${cause}", and quote no value`, async () => {
      const error = await loadFiles([write('a', kubeconfig('a', 'https://a', user))]).catch((fault) => fault);
      expect(error.message).to.include(cause).and.not.include('s3cret');
    });
  }

  it('say what mends a file that cannot be read', async () => {
    expect((await loadFiles([folder]).catch((fault) => fault)).message).to.include('is a folder');
    // Tests may run as root, who can read any file.
    expect(explain({ code: 'EACCES' })).to.match(/EACCES.*fsGroup.*defaultMode/);
    const encoded = write('a', btoa(kubeconfig('a', 'https://a')));
    expect((await loadFiles([encoded]).catch((fault) => fault)).message).to.include('is not a YAML mapping');
  });

  it("trust only the kubeconfig's authority, or else those of the environment", async () => {
    const pem = (name) => `-----BEGIN CERTIFICATE-----\n${name}\n-----END CERTIFICATE-----`;
    mkdirSync(join(folder, 'certs'));
    write('certs/one', pem('inFolder'));
    const env = { SSL_CERT_FILE: write('bundle', pem('inFile')), SSL_CERT_DIR: `${folder}/absent:${folder}/certs` };
    const config = JSON.parse(kubeconfig('a', 'https://a'));
    const trusted = async () =>
      (await load({ kind: 'kubeconfig', paths: [write('a', JSON.stringify(config))] }, env)).target.ca;
    expect(await trusted()).to.equal(`${pem('inFile')}\n${pem('inFolder')}`);
    config.clusters[0].cluster['certificate-authority-data'] = btoa(pem('own'));
    expect(await trusted()).to.equal(pem('own'));
  });

  it('name a context that is not there', async () => {
    const error = await loadFiles([write('a', kubeconfig('a', 'https://a'))], 'z').catch((fault) => fault);
    expect(error.message).to.include('has no context "z" (its contexts: "a")');
  });
});
