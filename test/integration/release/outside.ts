// What the tests of the package and of the image share: a place outside the checkout, and a Node to initialise there.
import { execFileSync } from 'node:child_process';
import { chmodSync, cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, delimiter, join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect } from 'chai';
import { ZONE } from '../../../hack/lab/hosts.ts';
import type { Process } from '../../../hack/lab/process.ts';
import type { Sandbox } from '../../../hack/lab/sandbox.ts';
import type { World } from '../../support/world.ts';

export const ROOT = fileURLToPath(new URL('../../../', import.meta.url));
export const NAME = 'kubevirt-cloud-controller-manager';

/** The user's npm settings, without what `npm test` adds to point at this checkout. Packages come from npm's cache. */
const ENV = {
  ...Object.fromEntries(Object.entries(process.env).filter(([key]) => !/^(npm_config_local_prefix|GIT_)/.test(key))),
  PATH: process.env
    .PATH!.split(delimiter)
    .filter((folder) => !folder.includes('node_modules/.bin'))
    .join(delimiter),
  npm_config_offline: 'true',
  npm_config_audit: 'false',
  npm_config_update_notifier: 'false',
};

export const npmSetting = (key: string) => execFileSync('npm', ['config', 'get', key], { encoding: 'utf8' }).trim();

export const sh = (sandbox: Sandbox, cwd: string, script: string) =>
  sandbox.spawn('/bin/sh', ['-ec', script], { cwd, env: ENV }).output();

/** Says what to do when an install fails only for want of the network. */
export function explainCacheMiss(error: Error): never {
  const hint = error.message.includes('ENOTCACHED') ? "\nnpm's cache lacks a package: run `npm ci` once." : '';
  throw new Error(error.message + hint);
}

/**
 * The lock file names no addresses, so npm would ask the registry for each. Once it has one, it finds the package in its
 * cache by checksum: that needs no network, and takes half the time.
 */
function addAddresses(lockFile: string) {
  const lock = JSON.parse(readFileSync(lockFile, 'utf8'));
  const registry = npmSetting('registry').replace(/\/$/, '');
  for (const [path, entry] of Object.entries<Record<string, string>>(lock.packages)) {
    const name = entry.name ?? path.replace(/^.*node_modules\//, '');
    if (path) entry.resolved ??= `${registry}/${name}/-/${basename(name)}-${entry.version}.tgz`;
  }
  writeFileSync(lockFile, JSON.stringify(lock));
}

/** A copy of the work tree as it is now, committed or not. */
export function checkout(sandbox: Sandbox) {
  const filter = (path: string) => !['.git', 'node_modules', 'dist', 'coverage'].includes(relative(ROOT, path));
  cpSync(ROOT, join(sandbox.dir, 'checkout'), { recursive: true, verbatimSymlinks: true, filter });
  addAddresses(join(sandbox.dir, 'checkout/package-lock.json'));
  return join(sandbox.dir, 'checkout');
}

/** Spares a copy of the work tree its install. */
export function linkModules(source: string) {
  symlinkSync(join(ROOT, 'node_modules'), join(source, 'node_modules'));
  return source;
}

/** Makes a Node that waits, and gives the flags for it. Their files are in the folder `config`, open to any user. */
export async function waitingNode(world: World, sandbox: Sandbox, seenAs = join(sandbox.dir, 'config')) {
  await world.hosts.add('host-a', { zone: 'a' });
  await world.sim.worker('w1', { host: 'host-a' });
  const { files } = await world.deploy();
  const readable = (name: string, content: string | Buffer) => {
    chmodSync(sandbox.write(`config/${name}`, content), 0o444);
    chmodSync(join(sandbox.dir, 'config'), 0o755);
    return join(seenAs, name);
  };
  const config = { kubeconfig: readable('infra', readFileSync(files.infra)), namespace: world.namespace };
  return [
    '--cloud-provider=kubevirt',
    `--cloud-config=${readable('config', JSON.stringify(config))}`,
    `--kubeconfig=${readable('tenant', readFileSync(files.tenant))}`,
    '--secure-port=0',
    // With the listeners on, the libraries that load only on demand must be there too.
    '--metrics-bind-address=127.0.0.1:0',
    '--grpc-health-bind-address=127.0.0.1:0',
  ];
}

export async function initializes(world: World, ccm: Process) {
  await ccm.until(async () => (await world.taints('w1')).length === 0);
  expect(await world.labels('w1')).to.include({ [ZONE]: 'a' });
}
