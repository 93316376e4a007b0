import { installClusterApi } from '../lab/cluster-api.ts';
import { deployFleet, enrol, PROFILE, startFleet } from '../lab/fleet.ts';
import { Simulator } from '../lab/simulator.ts';
import { once, usable, type Cast } from './cast.ts';

const [namespace, name] = ['tenant-second', 'second'];

export async function fleet({ lab, narrator }: Cast): Promise<void> {
  const infra = lab.infra.api;
  narrator.chapter('A second tenant joins a fleet, with no controller of its own');
  const [second, deployment] = await Promise.all([
    lab.addTenant(name),
    deployFleet(lab),
    installClusterApi(infra),
    infra.namespaces.create({ metadata: { name: namespace } }),
  ]);
  await Promise.all([
    startFleet(lab, deployment).synced(),
    enrol(infra, { namespace, name, kubeconfig: second.kubeconfig(), profile: null }),
    new Simulator(infra, second.api, namespace, name).worker('second-1', { host: 'host-a1' }),
  ]);
  narrator.say('One `fleet` process is running, and the worker second-1 waits with its taint.');
  await narrator.measure(
    `Its Cluster gets the label ${PROFILE}=default, and second-1 is in zone-a and open for Pods`,
    () => infra.clusters(namespace).patch(name, { metadata: { labels: { [PROFILE]: 'default' } } }),
    once(async () => usable(await second.api.nodes.get('second-1'), 'zone-a')),
  );
}
