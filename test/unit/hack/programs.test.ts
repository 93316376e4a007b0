import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmodSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { createServer, type Server } from 'node:http';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import { stringify } from 'yaml';
import { listen } from '../../../hack/lab/ports.ts';
import { Programs } from '../../../hack/lab/programs.ts';
import { Sandbox } from '../../../hack/lab/sandbox.ts';

describe("finding the lab's programs", () => {
  let sandbox: Sandbox;
  let server: Server;
  let origin: string;
  let served: Record<string, string | Buffer>;
  let said: string[];

  beforeEach(async () => {
    sandbox = new Sandbox();
    [served, said] = [{}, []];
    server = createServer(({ url = '' }, response) => response.writeHead(served[url] ? 200 : 404).end(served[url]));
    origin = `http://127.0.0.1:${await listen(server)}`;
  });

  afterEach(async () => {
    server.close();
    server.closeAllConnections();
    await sandbox.close();
  });

  const path = (name: string) => join(sandbox.dir, name);
  const cached = () => readdirSync(path('cache/kubevirt-ccm'));
  const failure = (attempt: Promise<unknown>) => attempt.then(String, (error) => `failed: ${error.message}`);
  const programs = (env = {}) =>
    new Programs({
      env: { XDG_CACHE_HOME: path('cache'), PATH: path('bin'), ...env },
      say: (message) => said.push(message),
      envtestIndex: `${origin}/index.yaml`,
    });

  function script(name: string, body = '') {
    const file = sandbox.write(name, `#!/bin/sh\n${body}\n`);
    chmodSync(file, 0o755);
    return file;
  }

  function fakeConda() {
    const install = `echo "$@" > ${path('conda-args')}; /bin/mkdir -p "$5/bin"; /bin/cp "$0" "$5/bin/etcd"`;
    script('bin/micromamba', install);
  }

  function publishEnvtest(hash?: string) {
    script('release/controller-tools/envtest/etcd', '# from envtest');
    const archive = execFileSync('tar', ['-czf', '-', '-C', path('release'), 'controller-tools']);
    const platform = `${process.platform}-${process.arch === 'x64' ? 'amd64' : process.arch}`;
    const release = (version: string) => ({
      [`envtest-${version}-${platform}.tar.gz`]: {
        hash: hash ?? createHash('sha512').update(archive).digest('hex'),
        selfLink: `${origin}/${version}`,
      },
    });
    const versions = ['v1.34.9', 'v1.34.10', 'v1.35.0'];
    served['/index.yaml'] = stringify({ releases: Object.fromEntries(versions.map((v) => [v, release(v)])) });
    served['/v1.34.10'] = archive;
  }

  it('prefers KUBEBUILDER_ASSETS to the cache, and the cache to an install', async () => {
    fakeConda();
    const [asset, inCache] = [script('assets/etcd'), script('cache/kubevirt-ccm/kubernetes-1.34.3/bin/etcd')];
    expect(await programs({ KUBEBUILDER_ASSETS: dirname(asset) }).require('etcd')).to.equal(asset);
    expect(await programs().require('etcd')).to.equal(inCache);
    expect(said).to.deep.equal([]);
  });

  it('does not take the API server in KUBEBUILDER_ASSETS for the oldest version', async () => {
    const assets = dirname(script('assets/kube-apiserver'));
    expect(await programs({ KUBEBUILDER_ASSETS: assets }).optional('kube-apiserver-1.23')).to.equal(undefined);
  });

  it('finds Helm on PATH', async () => {
    mkdirSync(path('bin'));
    symlinkSync(script('helm'), path('bin/helm'));
    expect(await programs().require('helm')).to.equal(path('bin/helm'));
  });

  it('installs from conda-forge alone, and lets concurrent installs share one result', async () => {
    fakeConda();
    publishEnvtest();
    const found = await Promise.all([programs().require('etcd'), programs().require('etcd')]);
    expect(found[0]).to.equal(found[1]);
    expect(cached()).to.deep.equal(['kubernetes-1.34.3']);
    expect(readFileSync(path('conda-args'), 'utf8')).to.include('--override-channels -c conda-forge etcd');
  });

  it('falls back to the newest envtest release of its minor version, keeping nothing of a failed install', async () => {
    script('bin/conda', '/bin/mkdir -p "$5/bin"; exit 1');
    publishEnvtest();
    expect(readFileSync(await programs().require('etcd'), 'utf8')).to.include('from envtest');
    expect(cached()).to.deep.equal(['envtest-1.34']);
  });

  it('refuses an archive with the wrong checksum, and says what to install', async () => {
    publishEnvtest('0'.repeat(128));
    const message = await failure(programs().require('etcd'));
    expect(message).to.include('SHA-512').and.include('micromamba').and.include('KUBEBUILDER_ASSETS');
    expect(cached()).to.deep.equal([]);
  });

  it('goes on without an optional program, saying so once, but not in CI', async () => {
    const finder = programs();
    expect([await finder.optional('promtool'), await finder.optional('promtool')]).to.deep.equal([
      undefined,
      undefined,
    ]);
    expect(said).to.have.length(1);
    expect(said[0]).to.include('apt-get install prometheus');
    expect(await failure(programs({ CI: 'true' }).optional('promtool'))).to.include('failed: promtool is missing');
  });
});
