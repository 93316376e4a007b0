import { spawnSync } from 'node:child_process';
import { chmodSync, copyFileSync, cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { basename, delimiter, join } from 'node:path';
import { expect } from 'chai';
import { Sandbox } from '../../../hack/lab/sandbox.ts';
import { useWorld } from '../../support/world.ts';
import { ROOT } from './helm.ts';

const NAME = 'kubevirt-cloud-controller-manager';

/** The user's npm settings, without what `npm test` adds to point at this checkout. */
const ENV = {
  ...Object.fromEntries(Object.entries(process.env).filter(([key]) => !/^(npm_config_local_prefix|GIT_)/.test(key))),
  PATH: process.env
    .PATH!.split(delimiter)
    .filter((folder) => !folder.includes('node_modules/.bin'))
    .join(delimiter),
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
  npm_config_update_notifier: 'false',
};

describe('outside the checkout', function () {
  this.timeout(600_000);
  const world = useWorld();
  let sandbox: Sandbox;

  beforeEach(() => chmodSync((sandbox = new Sandbox()).dir, 0o755));
  afterEach(() => sandbox.close());

  function folder(name: string) {
    mkdirSync(join(sandbox.dir, name), { recursive: true });
    return join(sandbox.dir, name);
  }

  const sh = (cwd: string, script: string, env = {}) =>
    sandbox.spawn('/bin/sh', ['-ec', script], { cwd, env: { ...ENV, ...env } }).output();

  /** The work tree as it is now, committed or not. */
  function checkout() {
    const filter = (path: string) => !['.git', 'node_modules', 'dist', 'coverage'].includes(basename(path));
    cpSync(ROOT, folder('checkout'), { recursive: true, verbatimSymlinks: true, filter });
    return folder('checkout');
  }

  async function initializesANode(executable: string, options = {}) {
    await world.hosts.add('host-a', { zone: 'a' });
    await world.sim.worker('w1', { host: 'host-a' });
    const { files } = await world.deploy();
    const readable = (name: string, content: string | Buffer) => {
      const path = sandbox.write(name, content);
      chmodSync(path, 0o444);
      return path;
    };
    const config = { kubeconfig: readable('infra', readFileSync(files.infra)), namespace: world.namespace };
    const args = [
      '--cloud-provider=kubevirt',
      `--cloud-config=${readable('config', JSON.stringify(config))}`,
      `--kubeconfig=${readable('tenant', readFileSync(files.tenant))}`,
      '--secure-port=0',
      // With the listeners on, the libraries that load only on demand must be there too.
      '--metrics-bind-address=127.0.0.1:0',
      '--grpc-health-bind-address=127.0.0.1:0',
    ];
    const ccm = sandbox.spawn(executable, args, options);
    await ccm.until(async () => (await world.taints('w1')).length === 0);
    expect(await world.labels('w1')).to.include({ 'topology.kubernetes.io/zone': 'a' });
    expect(await ccm.stop()).to.include({ code: 0 });
  }

  it('the package from npm pack initialises a Node', async () => {
    const source = checkout();
    symlinkSync(join(ROOT, 'node_modules'), join(source, 'node_modules'));
    await sh(source, 'npm install --global --prefix ../global "./$(npm pack --silent)"; rm -r ../checkout');
    await initializesANode(join(folder('global'), 'bin', NAME));
  });

  it('the package from a git URL initialises a Node', async () => {
    const source = checkout();
    const git = 'git -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false';
    await sh(source, `git init -q; git add -A; ${git} commit -q --no-verify -m test`);
    sandbox.write('project/package.json', '{}');
    await sh(folder('project'), 'npm install "git+file://$SOURCE"; rm -rf "$SOURCE"', { SOURCE: source });
    await initializesANode(join(folder('project'), 'node_modules/.bin', NAME));
  });

  it("the Dockerfile's final files initialise a Node as a non-root user, with no PATH, writing nothing", async () => {
    const instructions = readFileSync(join(ROOT, 'Dockerfile'), 'utf8').match(/^[A-Z]+ .*/gm)!;
    const last = (name: string) => instructions.findLast((line) => line.startsWith(name))!.slice(name.length + 1);
    const [uid, gid] = last('USER').split(':').map(Number);
    expect(uid).to.be.above(0);
    const user = process.getuid!() === 0 ? { uid, gid } : {};
    // Root's own Node.js can be in a folder that is closed to others.
    let node = process.execPath;
    if (spawnSync(node, ['--version'], user).status !== 0) copyFileSync(node, (node = join(sandbox.dir, 'node')));

    const [ignored, ...kept] = readFileSync(join(ROOT, '.dockerignore'), 'utf8').trim().split('\n');
    expect(ignored).to.equal('*');
    for (const path of kept.map((line) => line.slice(1))) {
      cpSync(join(ROOT, path), join(folder('context'), path), { recursive: true });
    }
    const [workdir, image] = [folder(`build${last('WORKDIR')}`), folder('image')];
    for (const [instruction, ...words] of instructions.map((line) => line.split(' '))) {
      if (instruction === 'RUN') await sh(workdir, words.join(' '), { NODE_BINARY: node });
      if (instruction !== 'COPY') continue;
      const [from, to] = words[0] === '--from=build' ? [folder('build'), image] : [folder('context'), workdir];
      const target = words.pop()!;
      for (const source of words.filter((word) => !word.startsWith('--'))) {
        const name = target.endsWith('/') ? basename(source) : '';
        cpSync(join(from, source), join(to, target, name), { recursive: true });
      }
    }
    await sh(sandbox.dir, 'rm -r build context');

    const contents = () => readdirSync(image, { recursive: true });
    const before = contents();
    const [entrypoint] = JSON.parse(last('ENTRYPOINT'));
    expect(entrypoint).to.equal(`/bin/${NAME}`);
    const env = { PATH: '', HOME: image, TMPDIR: image };
    await initializesANode(join(image, entrypoint), { ...user, cwd: image, env });
    expect(contents()).to.eql(before);
  });
});
