import type { V1Node } from '@kubernetes/client-node';
import { filter, firstValueFrom } from 'rxjs';
import type { Api } from '../../informers/api/api.ts';
import type { Client } from '../../informers/api/client.ts';
import type { Clock } from '../../informers/clock.ts';
import { hasCode } from '../../informers/api/errors.ts';
import { Informer, type RawObject } from '../../informers/cache/informer.ts';
import type { Log } from '../../informers/log.ts';
import type { Resource } from '../../informers/api/resource.ts';
import type { Cloud } from '../cloud.ts';
import { ENDPOINT_SLICES, SERVICES } from '../service-api.ts';
import { HostPoller } from './instances/host-poller.ts';
import { HOSTS, Hosts, trimHost } from './instances/hosts.ts';
import { KubeVirtInstances } from './instances/instances.ts';
import { isForeign, VMI_INDEXES } from './instances/match.ts';
import { trimVm, trimVmi, VMIS, VMS } from './instances/vmi.ts';
import { permissionsFor } from './permissions.ts';
import { KubeVirtEndpoints, serviceNameOf } from './services/endpoints.ts';
import { clusterLabelOf, trimInfraService } from './services/infra-service.ts';
import { KubeVirtLoadBalancers } from './services/load-balancers.ts';
import { MANAGED_BY_LABEL, MANAGER, trimInfraSlice } from './services/slice-plan.ts';
import { CLUSTER_LABEL, type KubeVirtSettings } from './settings.ts';

export interface ProviderOptions {
  api: Api;
  client: Client;
  /** Called only once `api` is available: it may come from a kubeconfig that arrives late. */
  namespace: () => string;
  settings: KubeVirtSettings;
  clock: Clock;
  log: Log;
  signal: AbortSignal;
}

/** Builds the provider. The caller starts `informers`, which lists only those that the settings need. */
export function kubeVirtCloud({ api, client, namespace, settings, clock, log, signal }: ProviderOptions): Cloud {
  const { needs, clusterName } = settings;
  const common = { api, clock, log };
  const namespaced = (kind: Resource): Resource => ({
    ...kind,
    get namespace() {
      return namespace();
    },
  });
  const ofThisCluster = { [CLUSTER_LABEL]: clusterLabelOf(settings.services) };

  const vmis = new Informer({
    ...common,
    resource: namespaced(VMIS),
    trim: (raw: RawObject) => trimVmi(raw, settings.addresses),
    indexes: VMI_INDEXES,
  });
  const vmResource = namespaced(VMS);
  const vms = needs.machines
    ? new Informer({ ...common, resource: vmResource, trim: trimVm, metadataOnly: true })
    : undefined;
  const services = new Informer({
    ...common,
    resource: namespaced(SERVICES),
    labels: ofThisCluster,
    trim: trimInfraService,
  });
  const slices = new Informer({
    ...common,
    resource: namespaced(ENDPOINT_SLICES),
    labels: { ...ofThisCluster, [MANAGED_BY_LABEL]: MANAGER },
    trim: trimInfraSlice,
    indexes: { service: serviceNameOf },
  });

  const hostNeeds = needs.hosts;
  const hostInformer =
    hostNeeds &&
    new Informer({
      ...common,
      resource: HOSTS,
      trim: (raw: V1Node) => trimHost(raw, hostNeeds),
      metadataOnly: !hostNeeds.spec,
      optional: true,
    });
  const poller = new HostPoller({
    vmis,
    isOurs: (vmi) => !isForeign(vmi, clusterName),
    read: async (name) => {
      const raw = await client.get<V1Node>(HOSTS, name, signal);
      return raw && hostNeeds && { ...trimHost(raw, hostNeeds), resourceVersion: '' };
    },
    clock,
    log,
    signal,
  });
  const hosts = hostInformer && new Hosts(hostInformer, poller);

  const withServices = needs.loadBalancers || needs.endpoints;
  return {
    informers: [needs.instances && vmis, hostInformer, vms, withServices && services, needs.endpoints && slices].filter(
      (informer) => typeof informer === 'object',
    ),
    instances: needs.instances
      ? new KubeVirtInstances({ vmis, vms, vmResource, hosts, client, clusterName })
      : undefined,
    loadBalancers: withServices
      ? new KubeVirtLoadBalancers({ services, client, settings: settings.services, clock, log })
      : undefined,
    endpoints: needs.endpoints ? new KubeVirtEndpoints({ services, slices, vmis, client, settings }) : undefined,
    hosts: () => hosts?.all() ?? new Map(),
    permissions: () => permissionsFor(needs, namespace()),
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
