import { delimiter } from 'node:path';
import { BIN } from '../../hack/lab/controller.ts';
import type { Deployment } from '../../hack/lab/deployment.ts';
import type { World } from '../support/world.ts';

export const ESCAPES = '\u001b[2J\u0007\r\u009b31m';
export const CONTROL_CHARACTER = /[^\P{Cc}\n]/u;

/** Runs a command as from a laptop: one merged KUBECONFIG, two contexts and no config file. */
export function fromLaptop(world: World, command: string[]) {
  const files = (['infra', 'tenant'] as const).map((side) => world.file(side, world.lab[side].kubeconfig()));
  const args = ['--context=tenant', '--infra-context=infra', '--namespace', world.namespace, '--cluster-name=lab'];
  return world.spawn(BIN, [...command, ...args], { ...process.env, KUBECONFIG: files.join(delimiter) }).outcome();
}

/** Access reviews are sent as creations, but store nothing. */
export const writesOf = ({ users }: Deployment) =>
  [...users.tenant.requests(), ...users.infra.requests()].filter(
    ({ verb, resource }) => !['get', 'list', 'watch'].includes(verb) && resource !== 'selfsubjectaccessreviews',
  );
