import { delimiter } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { BIN } from '../../hack/lab/controller.ts';
import type { Deployment } from '../../hack/lab/deployment.ts';
import type { World } from '../support/world.ts';

export const ESCAPES = '\u001b[2J\u0007\r\u009b31m';
export const CONTROL_CHARACTER = /[^\P{Cc}\n]/u;

/** For a command that is not meant to time out. A busy machine can take longer than the default. */
export const PATIENT = '--timeout=60s';

/** Runs a command as from a laptop: one merged KUBECONFIG, two contexts and no config file. */
export function fromLaptop(world: World, command: string[], overrides: string[] = []) {
  const files = (['infra', 'tenant'] as const).map((side) => world.file(side, world.lab[side].kubeconfig()));
  const args = ['--context=tenant', '--infra-context=infra', '--namespace', world.namespace, '--cluster-name=lab'];
  return world
    .spawn(BIN, [PATIENT, ...command, ...args, ...overrides], { ...process.env, KUBECONFIG: files.join(delimiter) })
    .outcome();
}

/** Access reviews are sent as creations, but store nothing. */
export const writesOf = ({ users }: Deployment) =>
  [...users.tenant.requests(), ...users.infra.requests()].filter(
    ({ verb, resource }) => !['get', 'list', 'watch'].includes(verb) && resource !== 'selfsubjectaccessreviews',
  );

export const OURS = 'some-pod_kubevirt-ccm-1';
const microTime = (time: number) => new Date(time).toISOString().replace('Z', '000Z');

/** A Lease that nobody renews. */
export function holdLease(
  world: Pick<World, 'tenant'>,
  holderIdentity: string,
  { name = 'cloud-controller-manager', seconds = 600, renewTime = microTime(Date.now()) } = {},
) {
  const spec = { holderIdentity, renewTime: renewTime as unknown as Date, leaseDurationSeconds: seconds };
  return world.tenant.leases('kube-system').create({ metadata: { name }, spec });
}

/** Renews a Lease as a holder would whose clock says 1970. The function returned ends that, and deletes the Lease. */
export async function keepRenewing(world: Pick<World, 'tenant' | 'defer'>, holder: string, name: string) {
  const leases = world.tenant.leases('kube-system');
  await holdLease(world, holder, { name, seconds: 60, renewTime: microTime(0) });
  let stopped = false;
  const renewing = (async () => {
    for (let time = 1; !stopped; time++) {
      await leases.patch(name, { spec: { renewTime: microTime(time) } });
      await setTimeout(200);
    }
    await leases.delete(name);
  })();
  const stop = () => {
    stopped = true;
    return renewing;
  };
  world.defer(stop);
  return stop;
}
