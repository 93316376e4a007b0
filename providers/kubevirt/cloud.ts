import type { V1Node } from '@kubernetes/client-node';
import { filter, firstValueFrom } from 'rxjs';
import type { Permission } from '../../informers/api/access.ts';
import type { Api } from '../../informers/api/api.ts';
import type { Client } from '../../informers/api/client.ts';
import { hasCode } from '../../informers/api/errors.ts';
import type { Clock } from '../../informers/clock.ts';
import type { Log } from '../../informers/log.ts';
import type { Host } from '../instances.ts';
import { CLUSTER_LABEL } from '../names.ts';
import type { Labels } from '../terms.ts';
import type { InfraCaches } from './caches.ts';
import { ClusterVms } from './cluster-vms.ts';
import { Downtimes } from './downtime/downtimes.ts';
import { withAddresses } from './instances/addressed.ts';
import { HostPoller } from './instances/host-poller.ts';
import { Hosts, HOSTS, trimHost } from './instances/hosts.ts';
import { Instances } from './instances/instances.ts';
import { isForeign } from './instances/match.ts';
import { KeptZones } from './kept-zones/kept-zones.ts';
import { Machines } from './machines.ts';
import { permissionsFor } from './permissions.ts';
import { Placements } from './placement/placements.ts';
import { Endpoints } from './services/endpoints.ts';
import { clusterLabelOf, isOwnService } from './services/infra-service.ts';
import { LoadBalancers } from './services/load-balancers.ts';
import { Workers } from './services/workers.ts';
import type { KubeVirtSettings } from './settings.ts';

export interface CloudOptions {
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

/**
 * One tenant's view of the infra cluster, over caches that it may share with others. What is optional is there only if
 * it is needed. All that it starts ends with the signal.
 */
export class Cloud {
  readonly instances?: Instances;
  readonly machines?: Machines;
  readonly downtimes?: Downtimes;
  readonly loadBalancers?: LoadBalancers;
  readonly endpoints?: Endpoints;
  /** Always there, so that what `keepsZones` did can be undone without it. */
  readonly keptZones: KeptZones;
  readonly vms: ClusterVms;
  readonly placements: Placements;
  private readonly poller: HostPoller;
  private readonly knownHosts?: Hosts;

  constructor(private readonly options: CloudOptions) {
    const { api, caches, clients, namespace, settings, clock, log, signal } = options;
    const { needs, clusterName } = settings;
    const only = ({ labels }: { labels: Labels }): boolean =>
      labels[CLUSTER_LABEL] === clusterLabelOf(settings.services);
    const addresses = { namespace: namespace ?? '', settings: settings.addresses, book: caches.addresses };
    const vmis = withAddresses(caches.vmis.view({ namespace }), addresses);
    const vms = caches.vms.view({ namespace });
    const launchers = caches.launchers.view({ namespace });
    const services = caches.services.view({ namespace, only: (service) => isOwnService(service, settings.services) });
    const slices = caches.slices.view({ namespace, only });

    this.poller = new HostPoller({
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
    const hosts = needs.hosts && caches.hosts ? new Hosts(caches.hosts.view(), this.poller, signal) : undefined;
    this.knownHosts = hosts;
    const machines = { vms, vmis, client: clients.nodes, clusterName };

    if (needs.instances) {
      this.instances = new Instances({
        ...machines,
        vms: needs.machines ? vms : undefined,
        vmResource: vms.resource,
        hosts,
        addresses,
        otherProviderIDs: settings.otherProviderIDs,
        signal,
      });
      this.machines = new Machines(caches, { namespace, clusterName, hosts });
    }
    this.placements = new Placements(clients.machines, () => vmis.resource.namespace);
    this.keptZones = new KeptZones({ ...machines, api, cached: needs.machines === true });
    this.vms = new ClusterVms({ caches, namespace, clusterName, client: clients.nodes });
    if (needs.downtimes)
      this.downtimes = new Downtimes({ ...machines, launchers, clock, time: () => this.time(), signal });
    if (needs.readLoadBalancers) {
      this.loadBalancers = new LoadBalancers({
        services,
        workers: new Workers(vmis, settings.services, signal),
        client: clients.services,
        settings: settings.services,
        clock,
        log,
        signal,
      });
    }
    if (needs.endpoints) this.endpoints = new Endpoints({ services, slices, vmis, client: clients.services, settings });
  }

  /** The wall time by the infra cluster's clock. */
  time(): number {
    return this.options.api.serverTime();
  }

  /** Every host that has been read, by name. */
  hosts(): Map<string, Host> {
    return this.knownHosts?.all() ?? new Map<string, Host>();
  }

  /** Resolves once hosts that are read one by one have each been tried. */
  async hostsRead(): Promise<void> {
    if (this.poller.busy) await firstValueFrom(this.poller.changes.pipe(filter(() => !this.poller.busy)));
  }

  /** What the needs come to on the infra cluster. */
  permissions(): Permission[] {
    return permissionsFor(this.options.settings.needs, this.vms.vmis.resource.namespace ?? '');
  }

  /** Whether the infra cluster serves KubeVirt's API at all. */
  async isInstalled(signal: AbortSignal): Promise<boolean> {
    try {
      await this.options.api.request({ method: 'GET', path: '/apis/kubevirt.io/v1', signal });
      return true;
    } catch (error) {
      if (hasCode(error, 404)) return false;
      throw error;
    }
  }
}
