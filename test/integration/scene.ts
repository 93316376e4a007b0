import { expect } from 'chai';
import type { Controller } from '../../hack/lab/controller.ts';
import { ZONE } from '../../hack/lab/hosts.ts';
import type { User } from '../../hack/lab/user.ts';
import { eventually, until } from '../../hack/lab/wait.ts';
import type { World } from '../support/world.ts';

export const BETA_ZONE = 'failure-domain.beta.kubernetes.io/zone';
export const BETA_REGION = 'failure-domain.beta.kubernetes.io/region';
/** For `renewals`. The deadline stays long, so a stall of the machine does not end the term. */
export const QUICK_RENEWALS = ['--leader-elect-retry-period=200ms'];
/** Only for tests in which the term has to end. */
export const SHORT_LEASE = ['--leader-elect-lease-duration=5s', '--leader-elect-renew-deadline=4s', ...QUICK_RENEWALS];

/** Steps and checks that the tests of Nodes share. Each test starts with `host-a` and `host-b`, in zones a and b. */
export function useScene(world: World) {
  beforeEach('add hosts', () =>
    Promise.all(['a', 'b'].map((zone) => world.hosts.add(`host-${zone}`, { zone, region: 'r' }))),
  );

  const inZone = (name: string, zone: string | undefined) =>
    eventually(async () => expect((await world.labels(name))[ZONE], `the zone of ${name}`).to.equal(zone));

  /**
   * Adds a worker and waits for its initialisation, which shows that earlier changes to Nodes and VMIs have been seen.
   * Its VMI has an address from the start: otherwise the Node could be seen first, and get its address in a later write.
   */
  async function joins(name: string) {
    await world.sim.worker(name, { host: 'host-a', instant: true });
    return world.initialized(name);
  }

  /** Moves a VMI to the host of that zone, and waits for its Node to follow. */
  async function moves(name: string, zone: 'a' | 'b') {
    await world.sim.migrate(name, `host-${zone}`);
    await inZone(name, zone);
  }

  const names = async () => (await world.tenant.nodes.list()).map(({ metadata }) => metadata!.name!);
  const version = async (name: string) => (await world.node(name)).metadata!.resourceVersion;
  const gone = (name: string) => until(async () => !(await world.tenant.nodes.find(name)), { what: `${name} to go` });
  const label = (name: string, labels: Record<string, string | null>) =>
    world.tenant.nodes.patch(name, { metadata: { labels } });

  return { inZone, joins, moves, names, version, gone, label };
}

export const metricIs = (ccm: Controller, name: string, value: number, labels?: Record<string, string>) =>
  eventually(async () => expect(await ccm.metric(name, labels), name).to.equal(value));

export const writesOf = (user: User) => user.requests().filter(({ verb }) => !['get', 'list', 'watch'].includes(verb));

/** Waits for this many more renewals of the Lease: the passing of time, as the controller itself shows it. */
export async function renewals(user: User, count: number) {
  const made = () => writesOf(user).filter(({ resource }) => resource === 'leases').length;
  const goal = made() + count;
  await until(() => made() >= goal, { what: `${count} renewals` });
}
