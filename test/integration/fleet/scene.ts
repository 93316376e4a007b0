import { expect } from 'chai';
import { infraName, loadBalancer } from '../../../hack/lab/balancers.ts';
import type { Cluster } from '../../../hack/lab/cluster.ts';
import type { Controller } from '../../../hack/lab/controller.ts';
import {
  deployFleet,
  enrol,
  putKubeconfig,
  startFleet,
  type Enrolment,
  type FleetDeployment,
  type FleetSpec,
} from '../../../hack/lab/fleet.ts';
import { hasTaint, UNINITIALIZED } from '../../../hack/lab/guests.ts';
import { installReports, removeReports, reportsIn } from '../../../hack/lab/reports.ts';
import { Simulator, type MachineSpec } from '../../../hack/lab/simulator.ts';
import { eventually, until } from '../../../hack/lab/wait.ts';
import type { World } from '../../support/world.ts';

export const STATE = 'kubevirt_ccm_fleet_tenant';

/** One tenant of a fleet, from both sides. */
export function tenantOf(world: World, server: Cluster, name: string, namespace = world.namespace) {
  const { infra } = world;
  const { api } = server;
  const sim = new Simulator(infra, api, namespace, name);
  const labels = { tenant_namespace: namespace, tenant_cluster: name };
  const events = (reason: string) =>
    infra
      .events(namespace)
      .list({ fieldSelector: `involvedObject.kind=Cluster,involvedObject.name=${name},reason=${reason}` });
  const holder = async (lease = 'cloud-controller-manager') =>
    (await api.leases('kube-system').find(lease))?.spec?.holderIdentity;
  const boot = (vm: string, machine?: MachineSpec) => sim.boot(vm, { host: 'host-a', instant: true, ...machine });
  const cleared = (node: string) =>
    until(() => api.nodes.get(node).then((found) => !hasTaint(found, UNINITIALIZED) && found), {
      what: `${node} of ${name} to be cleared`,
      // A tenant that was suspended twice waits for up to 40 s.
      timeout: 60_000,
    });
  return {
    ...{ server, api, name, namespace, sim, labels, events, holder, boot, cleared },
    enrol: (more: Partial<Enrolment> = {}) =>
      enrol(infra, { namespace, name, kubeconfig: server.kubeconfig(), ...more }),
    putKubeconfig: (kubeconfig: string) => putKubeconfig(infra, { namespace, name, kubeconfig }),
    edit: (patch: object) => infra.clusters(namespace).patch(name, patch),
    remove: () => infra.clusters(namespace).delete(name),
    event: (reason: string, text = '') =>
      until(async () => (await events(reason)).find(({ message }) => message?.includes(text)), {
        what: `${reason} (${text}) on ${name}`,
        interval: 50,
      }),
    released: () => until(async () => (await holder()) === '', { what: `the Lease of ${name} to be released` }),
    isTainted: async (node: string) => hasTaint(await api.nodes.get(node), UNINITIALIZED),

    /** Boots a worker, and waits until its Node is cleared. */
    async joins(node: string, machine?: MachineSpec) {
      await boot(node, machine);
      await sim.guests.join(node);
      return cleared(node);
    },

    /** Makes a LoadBalancer Service, and gives its infra Service. */
    async balances(service: string) {
      const created = await api.services('default').create(loadBalancer(service));
      return eventually(() => infra.services(namespace).get(infraName(created)));
    },

    /** `undefined` for a Cluster of which nothing is reported. */
    isIn: (fleet: Controller, state: string | undefined) =>
      eventually(
        async () => {
          const own = (await fleet.metrics()).samples.filter(
            (sample) => sample.labels.tenant_namespace === namespace && sample.labels.tenant_cluster === name,
          );
          expect(own.find((sample) => sample.name === STATE)?.labels.state).to.equal(state);
          const ofHealth = ({ name }: { name: string }) => /_tenant_(health|problems)$|_problem_seconds$/.test(name);
          if (!state || state === 'OtherShard') expect(own).to.have.length(state ? 1 : 0);
          else if (state !== 'Serving') expect(own.filter((sample) => !ofHealth(sample))).to.have.length(1);
        },
        { interval: 50 },
      ),
  };
}

export type TestTenant = ReturnType<typeof tenantOf>;

/** Three real tenants: `blue` and `green` in one namespace, and `twin`, which is also called blue, in another. */
export async function fleetScene(world: World) {
  const other = `${world.namespace}-twin`;
  const [b, c] = await Promise.all([
    world.addTenant('b'),
    world.addTenant('c'),
    world.clusterApi(),
    world.hosts.add('host-a', { zone: 'a' }),
    world.infra.namespaces.create({ metadata: { name: other } }),
  ]);
  const tenants = [
    tenantOf(world, world.lab.tenant, 'blue'),
    tenantOf(world, b, 'green'),
    tenantOf(world, c, 'blue', other),
  ];
  const [blue, green, twin] = tenants;
  return { tenants, blue, green, twin };
}

/** Serves TenantReports for this test. */
export async function withReports(world: World) {
  world.defer(() => removeReports(world.infra));
  await installReports(world.infra);
}

/** Waits for a report's health, its Nodes, and then each problem's reason. */
export const reportSays = (
  world: World,
  { namespace, name }: Pick<TestTenant, 'namespace' | 'name'>,
  wanted: string | undefined,
) =>
  eventually(
    async () => {
      const { status } = (await reportsIn(world.infra, namespace).find(name)) ?? {};
      const words = status && [status.health, status.readyNodes ?? '-', ...status.problems.map(({ reason }) => reason)];
      expect(words?.join(' '), name).to.equal(wanted);
      return status!;
    },
    { interval: 50 },
  );

/** Runs a replica under the chart's roles, until the test ends. */
export async function runFleet(
  world: World,
  options: FleetSpec & { deployment?: FleetDeployment; args?: string[]; env?: NodeJS.ProcessEnv } = {},
) {
  const deployment = options.deployment ?? (await deployFleet(world.lab, options));
  const fleet = Object.assign(startFleet(world.lab, deployment, options.args, options.env), { deployment });
  world.follow(fleet.process);
  await fleet.port();
  return fleet;
}
