import { execFileSync } from 'node:child_process';
import { copyFileSync, cpSync, mkdirSync, symlinkSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Sandbox } from '../../../hack/lab/sandbox.ts';

/** buildah with its images in the sandbox. It needs no container engine and asks no registry. */
export class Buildah {
  constructor(
    private readonly path: string,
    private readonly sandbox: Sandbox,
  ) {}

  async run(...args: string[]) {
    const { dir } = this.sandbox;
    const storage = [`--root=${dir}/images`, `--runroot=${dir}/state`, '--storage-driver=vfs'];
    const env = { BUILDAH_ISOLATION: 'chroot' };
    return (await this.sandbox.spawn(this.path, [...storage, ...args], { env }).output()).trim();
  }

  /** Makes an image of the files that `fill` writes, with the flags of `buildah config`. */
  async make(name: string, config: string[], fill?: (root: string) => void) {
    const container = await this.run('from', 'scratch');
    fill?.(await this.run('mount', container));
    await this.run('config', ...config, container);
    await this.run('commit', '--rm', container, name);
  }

  /** An image's files, and how it is meant to be run. */
  async unpack(image: string) {
    const container = await this.run('from', '--pull-never', image);
    const { architecture, config } = JSON.parse(await this.run('inspect', '--type=image', image)).OCIv1;
    return { root: await this.run('mount', container), architecture, config };
  }
}

/** Lays out Node.js, npm and a shell as the official image does, with the libraries that they load. */
export function installNode(root: string, node: string, busybox: string) {
  const prefix = dirname(dirname(node));
  const copy = (from: string, to: string) => {
    mkdirSync(dirname(join(root, to)), { recursive: true });
    copyFileSync(from, join(root, to));
  };
  for (const library of execFileSync('ldd', [node, busybox], { encoding: 'utf8' }).match(/\/\S+(?= \(0x)/g)!) {
    copy(library, library.startsWith(prefix) ? `usr/local/lib/${basename(library)}` : library);
  }
  copy(node, 'usr/local/bin/node');
  cpSync(join(prefix, 'lib/node_modules/npm'), join(root, 'usr/local/lib/node_modules/npm'), { recursive: true });
  symlinkSync('../lib/node_modules/npm/bin/npm-cli.js', join(root, 'usr/local/bin/npm'));
  for (const name of ['sh', 'env']) copy(busybox, `usr/bin/${name}`);
  // A link, as in Debian, which the Dockerfile must copy through and not replace.
  symlinkSync('usr/bin', join(root, 'bin'));
  mkdirSync(join(root, 'tmp'));
}
