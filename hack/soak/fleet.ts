import { writeFileSync } from 'node:fs';
import { assignAddresses } from '../lab/balancers.ts';
import { installClusterApi } from '../lab/cluster-api.ts';
import type { Cluster } from '../lab/cluster.ts';
import { deployFleet, startFleet } from '../lab/fleet.ts';
import { HttpRelay, type Protocol } from '../lab/http-relay.ts';
import type { Lab } from '../lab/lab.ts';
import { Simulator } from '../lab/simulator.ts';
import type { Dice } from './dice.ts';
import { FreshnessCheck } from './freshness-check.ts';
import { IsolationCheck } from './isolation-check.ts';
import { Membership, routeFromSecret } from './membership.ts';
import type { Site } from './parts.ts';
import { Replica } from './replica.ts';
import { routeWithTokenFile, type Route } from './route.ts';
import { CONFIG, FLAGS, populate, type Stage } from './stage.ts';

const PROTOCOLS = ['h2', 'http/1.1'] as const;
/** An onlooker has its own key in each Secret, so that it can be cut off from a tenant that is still served. */
const ROLES = { replica: { key: 'value', args: FLAGS }, onlooker: { key: 'onlooker', args: ['--dry-run'] } };

/** Two share a namespace, and two have the same names in different ones. */
const TENANTS = [
  { namespace: 'shared', name: 'blue', protocol: 'h2' },
  { namespace: 'shared', name: 'green', protocol: 'http/1.1' },
  { namespace: 'apart', name: 'blue', protocol: 'h2' },
] as const;

function siteOf({ infra }: Lab, tenant: Cluster, namespace: string, name: string, index: number): Site {
  return {
    infra,
    tenant,
    namespace,
    sim: new Simulator(infra.api, tenant.api, namespace, name, { podNetwork: `10.${244 + index}` }),
    prefixes: { vms: name, hosts: `host-${namespace}-${name}` },
    labels: { tenant_namespace: namespace, tenant_cluster: name },
  };
}

async function startFleetReplica(
  lab: Lab,
  role: keyof typeof ROLES,
  protocol: Protocol,
  toTenants: Route[],
): Promise<Replica> {
  const { key, args } = ROLES[role];
  const relay = await new HttpRelay(lab.infra, protocol).start();
  const deployment = await deployFleet(lab, { profiles: { default: { config: CONFIG, kubeconfigSecret: { key } } } });
  const { user, files } = deployment;
  const tokenFile = `${files.infra}.token`;
  writeFileSync(files.infra, user.kubeconfig({ cluster: { server: relay.url }, user: { tokenFile } }));
  const routes = [routeWithTokenFile(relay, user, 'infra', tokenFile), ...toTenants];
  return new Replica(`the ${protocol} ${role}`, routes, () => startFleet(lab, deployment, args));
}

/** Three tenants, served by two replicas of the fleet and followed by a dry run. */
export async function fleetOfThree(lab: Lab, dice: Dice): Promise<Stage> {
  const { infra } = lab;
  await installClusterApi(infra.api);
  for (const namespace of new Set(TENANTS.map((tenant) => tenant.namespace))) {
    await infra.api.namespaces.create({ metadata: { name: namespace } });
    await assignAddresses(infra.api, namespace);
  }
  const members = await Promise.all(
    TENANTS.map(async ({ namespace, name, protocol }, index) => {
      const server = index === 0 ? lab.tenant : await lab.addTenant(`${namespace}-${name}`);
      const site = siteOf(lab, server, namespace, name, index);
      const route = await routeFromSecret(site, ROLES.replica.key, protocol, PROTOCOLS.length);
      return { site, route, aside: await routeFromSecret(site, ROLES.onlooker.key, protocol, 1) };
    }),
  );
  const toTenants = members.map(({ route }) => route);
  const asides = members.map(({ aside }) => aside);
  const [onlooker, ...replicas] = await Promise.all([
    startFleetReplica(lab, 'onlooker', 'h2', asides),
    ...PROTOCOLS.map((protocol) => startFleetReplica(lab, 'replica', protocol, toTenants)),
  ]);
  const all = [...replicas, onlooker];
  const populations = await Promise.all(members.map(({ site }) => populate(site, replicas, dice)));
  return {
    infra,
    tenants: members.map(({ site }) => site.tenant),
    replicas,
    onlookers: [onlooker],
    workloads: [
      ...populations.flatMap(({ workloads }) => workloads),
      ...members.map(({ site, route }) => new Membership(site, route, dice)),
    ],
    checks: [
      ...populations.flatMap(({ checks }) => checks),
      new FreshnessCheck(all),
      new IsolationCheck(populations, [...new Set(all.flatMap(({ routes }) => routes))]),
    ],
    busy: () => dice.choose(populations).services.churn(),
  };
}
