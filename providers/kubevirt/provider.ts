import type { V1Node } from '@kubernetes/client-node';
import { filter, firstValueFrom } from 'rxjs';
import type { Api } from '../../informers/api/api.ts';
import type { Client } from '../../informers/api/client.ts';
import { hasCode } from '../../informers/api/errors.ts';
import type { Clock } from '../../informers/clock.ts';
import type { Log } from '../../informers/log.ts';
import type { Cloud } from '../cloud.ts';
import { CLUSTER_LABEL } from '../names.ts';
import type { Labels } from '../terms.ts';
import type { InfraCaches } from './caches.ts';
import { ClusterVms } from './cluster-vms.ts';
import { KubeVirtDowntimes } from './downtime/downtimes.ts';
import { withAddresses } from './instances/addressed.ts';
import { HostPoller } from './instances/host-poller.ts';
import { Hosts, HOSTS, trimHost } from './instances/hosts.ts';
import { KubeVirtInstances } from './instances/instances.ts';
import { isForeign } from './instances/match.ts';
import { KubeVirtKeptZones } from './kept-zones/kept-zones.ts';
import { kubeVirtMachines } from './machines.ts';
import { permissionsFor } from './permissions.ts';
import { kubeVirtPlacements } from './placement/placements.ts';
import { KubeVirtEndpoints } from './services/endpoints.ts';
import { clusterLabelOf, isOwnService } from './services/infra-service.ts';
import { KubeVirtLoadBalancers } from './services/load-balancers.ts';
import { Workers } from './services/workers.ts';
import type { KubeVirtSettings } from './settings.ts';

export interface ProviderOptions {
  api: Api;
  caches: InfraCaches;
  /** `services` and `nodes` carry what the tenant's Services and Nodes cause, each under its rate limit; `machines` the rest. */
  clients: { machines: Client; nodes: Client; services: Client };
  /** The tenant's, where the caches span namespaces. */
  namespace?: string;
  settings: KubeVirtSettings;
  clock: Clock;
  log: Log;
  signal: AbortSignal;
}

/** One tenant's cloud, over caches that it may share with others. All that it starts ends with the signal. */
export function kubeVirtCloud({
  api,
  caches,
  clients,
  namespace,
  settings,
  clock,
  log,
  signal,
}: ProviderOptions): Cloud {
  const { needs, clusterName } = settings;
  const only = ({ labels }: { labels: Labels }): boolean => labels[CLUSTER_LABEL] === clusterLabelOf(settings.services);
  const addresses = { namespace: namespace ?? '', settings: settings.addresses, book: caches.addresses };
  const vmis = withAddresses(caches.vmis.view({ namespace }), addresses);
  const vms = caches.vms.view({ namespace });
  const launchers = caches.launchers.view({ namespace });
  const services = caches.services.view({ namespace, only: (service) => isOwnService(service, settings.services) });
  const slices = caches.slices.view({ namespace, only });

  const poller = new HostPoller({
    vmis,
    isOurs: (vmi) => !isForeign(vmi, clusterName),
    read: async (name) => {
      const raw = await clients.machines.get<V1Node>(HOSTS, name, signal);
      return raw && { ...trimHost(raw), resourceVersion: '' };
    },
    clock,
    log,
    signal,
  });
  const hosts = needs.hosts && caches.hosts ? new Hosts(caches.hosts.view(), poller, signal) : undefined;
  const machines = { vms, vmis, client: clients.nodes, clusterName };
  const time = (): number => api.serverTime();

  return {
    instances: needs.instances
      ? new KubeVirtInstances({
          vmis,
          vms: needs.machines ? vms : undefined,
          vmResource: vms.resource,
          hosts,
          addresses,
          client: clients.nodes,
          clusterName,
          otherProviderIDs: settings.otherProviderIDs,
          signal,
        })
      : undefined,
    placements: needs.instances ? kubeVirtPlacements(clients.machines, () => vmis.resource.namespace) : undefined,
    machines: needs.instances ? kubeVirtMachines(caches, { namespace, clusterName, hosts }) : undefined,
    keptZones: new KubeVirtKeptZones({ ...machines, api, cached: needs.machines === true }),
    vms: new ClusterVms({ caches, namespace, clusterName, client: clients.nodes }),
    downtimes: needs.downtimes ? new KubeVirtDowntimes({ ...machines, launchers, clock, time, signal }) : undefined,
    loadBalancers: needs.readLoadBalancers
      ? new KubeVirtLoadBalancers({
          services,
          workers: new Workers(vmis, settings.services, signal),
          client: clients.services,
          settings: settings.services,
          clock,
          log,
          signal,
        })
      : undefined,
    endpoints: needs.endpoints
      ? new KubeVirtEndpoints({ services, slices, vmis, client: clients.services, settings })
      : undefined,
    time,
    hosts: () => hosts?.all() ?? new Map(),
    permissions: () => permissionsFor(needs, vmis.resource.namespace ?? ''),
    async isInstalled(until) {
      try {
        await api.request({ method: 'GET', path: '/apis/kubevirt.io/v1', signal: until });
        return true;
      } catch (error) {
        if (hasCode(error, 404)) return false;
        throw error;
      }
    },
    async hostsRead() {
      if (poller.busy) await firstValueFrom(poller.changes.pipe(filter(() => !poller.busy)));
    },
  };
}
