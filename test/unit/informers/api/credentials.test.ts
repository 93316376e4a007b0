import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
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
  const load = (source, env = {}) => new Credentials(source, env, virtualClock()).load();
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
      .to.match(/is not valid YAML at line \d$/)
      .and.not.include('s3cret');
  });

  it('name a context that is not there', async () => {
    const error = await loadFiles([write('a', kubeconfig('a', 'https://a'))], 'z').catch((fault) => fault);
    expect(error.message).to.include('has no context "z"');
  });
});
