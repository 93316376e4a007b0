import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { Sandbox } from '../../../hack/lab/sandbox.ts';
import { need } from '../../support/programs.ts';
import { useWorld } from '../../support/world.ts';
import { Buildah, installNode } from './buildah.ts';
import { checkout, explainCacheMiss, initializes, NAME, npmSetting, waitingNode } from './outside.ts';
import { CONFIG, runImage } from './runc.ts';

const BASE = 'node:24-bookworm-slim';
const [NATIVE, FOREIGN] = process.arch === 'arm64' ? ['arm64', 'amd64'] : ['amd64', 'arm64'];

describe('the image that the Dockerfile builds', function () {
  this.timeout(600_000);
  const world = useWorld();
  let sandbox: Sandbox;
  let buildah: Buildah;
  let runc: string;
  let context: string;

  /** Stands in for the official image, whose entry point and command ours must not inherit. */
  function makeBase(node: string, busybox: string) {
    const env = ['PATH=/usr/local/bin:/usr/bin', 'npm_config_offline=true', 'npm_config_cache=/npm'];
    const config = [...env.map((pair) => `--env=${pair}`), '--entrypoint=["/usr/bin/env"]', '--cmd=node'];
    return buildah.make(BASE, config, (root) => installNode(root, node, busybox));
  }

  async function runBase() {
    const container = await buildah.run('from', '--pull-never', BASE);
    await buildah.run('run', container, 'sh', '-c', ':');
    const image = { root: await buildah.run('mount', container), config: { Entrypoint: ['/bin/sh'] } };
    mkdirSync(join(sandbox.dir, 'config'));
    await runImage(runc, sandbox, image, ['-c', ':']).process.output();
  }

  async function build(...flags: string[]) {
    const cache = `--volume=${join(npmSetting('cache'), '_cacache')}:/npm/_cacache:ro`;
    await buildah.run('build', '--pull-never', '--tag=built', cache, ...flags, context).catch(explainCacheMiss);
    return buildah.unpack('built');
  }

  before('make the base image', async function () {
    const skip = (reason: string) => {
      console.error(`Going on without building the image: ${reason}`);
      this.skip();
    };
    if (process.platform !== 'linux' || process.getuid!() !== 0) skip('buildah and runc need root on Linux');
    sandbox = new Sandbox();
    buildah = new Buildah(await need(this, 'buildah'), sandbox);
    runc = await need(this, 'runc');
    const [node, busybox] = [await need(this, 'node-24'), await need(this, 'busybox')];
    // Tried without the Dockerfile, so that no fault in it is skipped.
    await makeBase(node, busybox)
      .then(runBase)
      .catch((error: Error) => skip(error.message));
    context = checkout(sandbox);
  });

  after(() => sandbox?.close());

  it('initialises a Node, read-only and as its own user, and stops on SIGTERM', async () => {
    const image = await build();
    expect(image.config)
      .to.deep.include({ Entrypoint: [`/bin/${NAME}`] })
      .and.not.to.have.property('Cmd');
    expect(readdirSync(join(image.root, 'usr/share/doc/kubevirt-ccm'))).to.eql(['LICENSE', 'THIRD-PARTY-LICENSES.txt']);
    expect(readdirSync(image.root)).not.to.include('src');

    const container = runImage(runc, sandbox, image, await waitingNode(world, sandbox, CONFIG));
    world.defer(container.remove);
    await initializes(world, container.process);
    const pid = await container.pid();
    expect(readFileSync(`/proc/${pid}/status`, 'utf8'))
      .to.match(/^Uid:\s+65532\s/m)
      .and.to.match(/^Gid:\s+65532\s/m);
    expect(readFileSync(`/proc/${pid}/mounts`, 'utf8')).to.match(/^\S+ \/ \S+ ro[, ]/m);
    expect(await container.process.stop()).to.include({ code: 0 });
  });

  it(`can be built for ${FOREIGN}, on a base with no shell, without emulation`, async () => {
    await buildah.make('empty', [`--arch=${FOREIGN}`]);
    const args = [`BUILDPLATFORM=linux/${NATIVE}`, 'RUNTIME_IMAGE=empty', 'NODE_BINARY=/nodejs/bin/node'];
    const image = await build(`--platform=linux/${FOREIGN}`, ...args.map((arg) => `--build-arg=${arg}`));
    expect(image.architecture).to.equal(FOREIGN);
    expect(readFileSync(join(image.root, 'bin', NAME), 'utf8').split('\n', 1)).to.eql(['#!/nodejs/bin/node']);
  });
});
