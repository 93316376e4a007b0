import { assignAddresses } from '../lab/balancers.ts';
import { Chart } from '../lab/chart.ts';
import type { Lab } from '../lab/lab.ts';
import { Simulator } from '../lab/simulator.ts';
import type { Dice } from './dice.ts';
import { FreshnessCheck } from './freshness-check.ts';
import { startReplica, type Replica } from './replica.ts';
import { CONFIG, FLAGS, populate, type Stage } from './stage.ts';

/** One tenant, served by a replica on HTTP/2 and one on HTTP/1.1. */
export async function oneTenant(lab: Lab, dice: Dice): Promise<Stage> {
  const [{ infra, tenant }, namespace, clusterName] = [lab, 'tenant-soak', 'soak'];
  await infra.api.namespaces.create({ metadata: { name: namespace } });
  await assignAddresses(infra.api, namespace);
  const rights = await new Chart(lab).rights({ clusterName, config: CONFIG }, namespace);
  const spec = { namespace, clusterName, config: CONFIG, rights };
  const pair = (role: string, args: string[]): Promise<Replica[]> =>
    Promise.all(
      (['h2', 'http/1.1'] as const).map((protocol) =>
        startReplica(lab, { name: `the ${protocol} ${role}`, protocol, args }, spec),
      ),
    );
  const [replicas, onlookers] = await Promise.all([pair('replica', FLAGS), pair('onlooker', ['--dry-run'])]);

  const sim = new Simulator(infra.api, tenant.api, namespace, clusterName);
  const prefixes = { vms: 'worker', hosts: 'host' };
  const site = { infra, tenant, namespace, sim, prefixes, labels: {} };
  const { services, workloads, checks } = await populate(site, replicas, dice);
  return {
    infra,
    tenants: [tenant],
    replicas,
    onlookers,
    workloads,
    checks: [...checks, new FreshnessCheck([...replicas, ...onlookers])],
    busy: () => services.churn(),
  };
}
