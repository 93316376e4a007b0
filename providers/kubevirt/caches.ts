import type { V1EndpointSlice, V1Node, V1Service } from '@kubernetes/client-node';
import type { Api } from '../../informers/api/api.ts';
import type { Resource } from '../../informers/api/resource.ts';
import { Informer, type Startable } from '../../informers/cache/informer.ts';
import type { ReflectorOptions } from '../../informers/cache/reflector.ts';
import type { RawObject } from '../../informers/cache/store.ts';
import type { Clock } from '../../informers/clock.ts';
import type { Log } from '../../informers/log.ts';
import { discovering, MACHINES, trimMachine, type CapiMachine } from '../cluster-api.ts';
import { CLUSTER_LABEL } from '../names.ts';
import type { CloudNeeds } from '../needs.ts';
import { ENDPOINT_SLICES, PODS, SERVICES } from '../service-api.ts';
import { AddressBook } from './instances/address-book.ts';
import { HOSTS, trimHost, type StoredHost } from './instances/hosts.ts';
import { VMI_INDEXES, type VmiIndex } from './instances/match.ts';
import { trimVm, trimVmi, VM_INDEXES, VMIS, VMS, type Vm, type Vmi } from './instances/vmi.ts';
import {
  LAUNCHER_INDEXES,
  LAUNCHER_LABELS,
  trimLauncherPod,
  type LauncherIndex,
  type LauncherPod,
} from './launcher-pod.ts';
import { MIGRATIONS, trimMigration, type Migration } from './migration.ts';
import { holdingsOf, trimInfraService, type InfraService } from './services/infra-service.ts';
import { MANAGED_BY_LABEL, MANAGER, serviceNameOf, trimInfraSlice, type InfraSlice } from './services/infra-slice.ts';

export interface InfraCachesOptions {
  api: Api;
  /** All that any tenant needs. */
  needs: CloudNeeds;
  /**
   * For a process with one tenant; without it, every namespace and cluster is watched. `namespace` is called only once
   * `api` is available: it may come from a kubeconfig that arrives late.
   */
  only?: { namespace: () => string; clusterLabel: string; unlabelled: boolean };
  clock: Clock;
  log: Log;
}

/** The infra cluster's caches, which all of a process's tenants share. */
export interface InfraCaches {
  vmis: Informer<RawObject, Vmi, VmiIndex>;
  vms: Informer<RawObject, Vm, 'cluster'>;
  launchers: Informer<RawObject, LauncherPod, LauncherIndex>;
  migrations: Informer<RawObject, Migration, 'vmi' | 'purpose'>;
  capiMachines: Informer<RawObject, CapiMachine, 'infrastructure' | 'pool'>;
  hosts?: Informer<V1Node, StoredHost>;
  services: Informer<V1Service, InfraService, 'holds'>;
  slices: Informer<V1EndpointSlice, InfraSlice, 'service'>;
  addresses: AddressBook;
  /** The ones for the caller to start. The others stay `unknown`. */
  needed: readonly Startable[];
  /** Started too, but the roles may not allow them, and neither readiness nor a join waits for them. */
  optional: readonly Startable[];
}

export function infraCaches({ api, needs, only, clock, log }: InfraCachesOptions): InfraCaches {
  const common = { api, clock, log };
  const namespaced = (kind: Resource): ReflectorOptions & { byNamespace: boolean } => ({
    ...common,
    byNamespace: !only,
    resource: {
      ...kind,
      get namespace() {
        return only?.namespace();
      },
    },
  });
  const labels = { [CLUSTER_LABEL]: only?.clusterLabel ?? true } as const;
  // A VMI without the cluster label is no Cluster's. It is `unlabelled` that gives it to the one tenant.
  const owned = (vmi: Vmi): Vmi => (only?.unlabelled ? vmi : { ...vmi, cluster: vmi.cluster ?? '' });

  const vmis = new Informer({
    ...namespaced(VMIS),
    trim: (raw: RawObject) => owned(trimVmi(raw)),
    indexes: VMI_INDEXES,
  });
  const vms = new Informer({ ...namespaced(VMS), trim: (raw: RawObject) => trimVm(raw), indexes: VM_INDEXES });
  // Not by the cluster label, which a Pod lacks if its VMI got it later.
  const launchers = new Informer({
    ...namespaced(PODS),
    labels: LAUNCHER_LABELS,
    trim: (raw: RawObject) => trimLauncherPod(raw),
    indexes: LAUNCHER_INDEXES,
    pageSize: 100,
    optional: true,
  });
  const migrations = new Informer({
    ...namespaced(MIGRATIONS),
    trim: (raw: RawObject) => trimMigration(raw),
    indexes: {
      vmi: ({ vmiName }: Migration) => [vmiName],
      purpose: ({ purpose }: Migration) => (purpose ? [purpose] : []),
    },
    optional: true,
  });
  const machineOptions = namespaced(MACHINES);
  const capiMachines = new Informer({
    ...machineOptions,
    api: discovering(api, machineOptions.resource),
    trim: (raw: RawObject) => trimMachine(raw),
    indexes: {
      infrastructure: ({ infrastructure }: CapiMachine) => [infrastructure],
      pool: ({ pool }: CapiMachine) => (pool ? [pool] : []),
    },
    optional: true,
  });
  const services = new Informer({
    ...namespaced(SERVICES),
    labels,
    trim: trimInfraService,
    indexes: { holds: holdingsOf },
  });
  const slices = new Informer({
    ...namespaced(ENDPOINT_SLICES),
    labels: { ...labels, [MANAGED_BY_LABEL]: MANAGER },
    trim: trimInfraSlice,
    indexes: { service: serviceNameOf },
  });
  const hosts = needs.hosts ? new Informer({ ...common, resource: HOSTS, trim: trimHost, optional: true }) : undefined;

  const needed = [
    needs.instances && vmis,
    hosts,
    needs.machines && vms,
    needs.readLoadBalancers && services,
    needs.endpoints && slices,
  ];
  return {
    vmis,
    vms,
    launchers,
    migrations,
    capiMachines,
    hosts,
    services,
    slices,
    addresses: new AddressBook({ vmis, vms, launchers, hosts }, clock),
    needed: needed.filter((cache) => typeof cache === 'object'),
    optional: [...(needs.instances ? [launchers] : []), ...(needs.steers ? [migrations, capiMachines] : [])],
  };
}
