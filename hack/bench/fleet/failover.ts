import { setTimeout as sleep } from 'node:timers/promises';
import { installClusterApi } from '../../lab/cluster-api.ts';
import type { Cluster } from '../../lab/cluster.ts';
import { deployFleet, enrol, startFleet } from '../../lab/fleet.ts';
import type { Lab } from '../../lab/lab.ts';
import { Simulator } from '../../lab/simulator.ts';
import { until } from '../../lab/wait.ts';
import { JOIN_PAUSE } from '../sampling.ts';
import type { Report } from '../scenario.ts';
import { isInitialized, NEVER, timed } from '../stage.ts';

const NAMESPACE = 'bench-failover';
const HOST = 'host-failover';
/** Twice a fleet's Lease. */
const TAKEOVER = 60_000;

interface Tenant {
  /** Boots the VM for the next join. */
  boot: () => Promise<unknown>;
  timeJoin: () => Promise<number>;
  stop: () => Promise<unknown>;
}

export async function enrolled(
  { infra }: Lab,
  server: Cluster,
  name: string,
  { namespace, host } = { namespace: NAMESPACE, host: HOST },
): Promise<Tenant> {
  const sim = new Simulator(infra.api, server.api, namespace, name);
  const nodes = await server.api.nodes.watch();
  await enrol(infra.api, { namespace, name, kubeconfig: server.kubeconfig() });
  let booted = 0;
  const worker = (): string => `${name}-${booted}`;
  return {
    boot() {
      booted++;
      return sim.boot(worker(), { host, instant: true });
    },
    timeJoin: () =>
      timed(
        nodes,
        () => isInitialized(nodes.items.get(worker())),
        () => sim.guests.join(worker()),
      ),
    stop() {
      nodes.stop();
      const wipes = [sim.vmis, sim.vms, sim.launchers.pods].map((collection) => collection.wipe());
      return Promise.all([infra.api.clusters(namespace).delete(name), server.api.nodes.wipe(), ...wipes]);
    },
  };
}

/** Kills the replica that leads three real tenants. Nodes join in all of them, from then until the other has taken over. */
export async function measureFailover(lab: Lab, report: Report): Promise<void> {
  const infra = lab.infra.api;
  await Promise.all([installClusterApi(infra), infra.namespaces.create({ metadata: { name: NAMESPACE } })]);
  await new Simulator(infra, lab.tenant.api, NAMESPACE, 'any').hosts.add(HOST, { zone: 'zone-0' });
  const tenantServers = await Promise.all(['blue', 'green', 'red'].map((name) => lab.addTenant(name)));
  const tenants = await Promise.all(tenantServers.map((server) => enrolled(lab, server, server.name)));
  const inEach = <T>(act: (tenant: Tenant) => Promise<T>): Promise<T[]> => Promise.all(tenants.map(act));
  await inEach(({ boot }) => boot());
  const deployment = await deployFleet(lab);
  const leader = startFleet(lab, deployment);
  await leader.waitForLog('Leading', { count: tenants.length });
  const standby = startFleet(lab, deployment);
  const following = { api: 'tenant', resource: 'nodes' };
  await until(async () => (await standby.metric('kubevirt_ccm_informer_fresh', following)) === tenants.length);

  const killedAt = performance.now();
  await leader.kill();
  const joins: number[] = [];
  do {
    joins.push(...(await inEach(({ timeJoin }) => timeJoin())));
    await Promise.all([inEach(({ boot }) => boot()), sleep(JOIN_PAUSE)]);
  } while (standby.logs('Leading').length < tenants.length && performance.now() < killedAt + TAKEOVER);

  const lastLease = standby.logs('Leading')[tenants.length - 1];
  const takeover = lastLease ? Date.parse(String(lastLease.ts)) - performance.timeOrigin - killedAt : NEVER;
  report('one Node joins, with the leading replica killed', 'ms', ...joins);
  report('the slowest of those joins', 'ms', Math.max(...joins));
  report('from the kill until the other replica leads all three tenants', 'ms', takeover);
  await standby.kill();
  await Promise.all([
    ...tenantServers.map(({ api }) => api.leases('kube-system').delete('cloud-controller-manager')),
    inEach(({ stop }) => stop()),
    infra.nodes.delete(HOST),
  ]);
}
