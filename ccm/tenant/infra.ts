import { concat, defer, filter, merge, take, type Observable } from 'rxjs';
import type { Api } from '../../informers/api/api.ts';
import type { CacheStatus, View } from '../../informers/cache/view.ts';
import { onAbort, type Clock } from '../../informers/clock.ts';
import type { Log } from '../../informers/log.ts';
import { subscribeUntil } from '../../informers/until.ts';
import { infraCaches, type InfraCaches } from '../../providers/kubevirt/caches.ts';
import { Cloud, type CloudOptions } from '../../providers/kubevirt/cloud.ts';
import { Leftovers } from '../../providers/kubevirt/leftovers.ts';
import { Machines } from '../../providers/kubevirt/machines.ts';
import { clusterLabelOf } from '../../providers/kubevirt/services/infra-service.ts';
import type { KubeVirtSettings } from '../../providers/kubevirt/settings.ts';
import { allNeeds, type CloudNeeds } from '../../providers/needs.ts';
import type { TenantName } from '../config/profile.ts';
import type { TenantSettings } from '../config/settings.ts';
import { needsOf } from '../controllers/all.ts';

export interface InfraOptions {
  api: Api;
  /** The settings of every kind of tenant that it may serve. Only what they need is watched. */
  tenants: readonly [TenantSettings, ...TenantSettings[]];
  /**
   * For a process with one tenant; without it, all namespaces are watched. It is called only once `api` is available,
   * since it may come from a kubeconfig that arrives late.
   */
  namespace?: () => string;
  clock: Clock;
  log: Log;
}

/** A tenant's part in the infra side. */
export interface Share extends Pick<CloudOptions, 'clients' | 'namespace' | 'log' | 'signal'> {
  settings: TenantSettings;
}

/** VMs and VMIs show which tenants have their machines here, whichever controllers are on. */
export const TO_FIND_TENANTS: CloudNeeds = { instances: true, machines: true };

function providerSettings(settings: TenantSettings): KubeVirtSettings {
  const { config, clusterName } = settings;
  return {
    clusterName,
    otherProviderIDs: config.nodes.otherProviderIDs,
    addresses: config.addresses,
    services: {
      ...config.loadBalancer,
      infraLabels: config.infraLabels,
      infraAnnotations: config.infraAnnotations,
      clusterName: clusterName ?? 'kubernetes',
      clusterUID: settings.clusterUID,
    },
    needs: needsOf(settings).cloud,
  };
}

/** The process's side of the infra cluster: one connection and one set of caches, however many tenants there are. */
export class Infra {
  readonly api: Api;
  readonly caches: readonly CacheStatus[];
  /** Those that readiness does not wait for. */
  readonly optionalCaches: readonly CacheStatus[];
  readonly shared: InfraCaches;
  readonly leftovers: Leftovers;

  constructor(private readonly options: InfraOptions) {
    const { api, tenants, namespace, clock, log } = options;
    const { services } = providerSettings(tenants[0]);
    this.api = api;
    this.shared = infraCaches({
      api,
      needs: allNeeds([...tenants.map((tenant) => needsOf(tenant).cloud), namespace ? {} : TO_FIND_TENANTS]),
      only: namespace && { namespace, clusterLabel: clusterLabelOf(services), unlabelled: !tenants[0].ofCluster },
      clock,
      log,
    });
    this.leftovers = new Leftovers(this.shared);
    this.caches = this.shared.needed.map(({ status }) => status);
    this.optionalCaches = this.shared.optional.map(({ status }) => status);
  }

  /** The one namespace that is watched, if there is only one. */
  get namespace(): string | undefined {
    return this.options.namespace?.();
  }

  /** With `once`, the caches list and do not watch. */
  start(signal: AbortSignal, once = false): void {
    this.shared.addresses.start(signal);
    for (const cache of [...this.shared.needed, ...this.shared.optional]) cache.start(signal, once);
  }

  /** Resolves once a tenant whose machines have not been seen has none, or on abort. */
  machinesKnown(signal: AbortSignal): Promise<void> {
    const filled = this.shared.vmis.status.freshnesses.pipe(
      filter(({ state }) => state !== 'unknown'),
      take(1),
    );
    return new Promise((resolve) => {
      onAbort(signal, resolve);
      subscribeUntil(signal, filled, () => resolve());
    });
  }

  /** Emits for each VM or VMI that has this tenant's cluster label, now and whenever one changes. */
  sightingsOf({ namespace, name }: TenantName): Observable<unknown> {
    const only = ({ cluster }: { cluster?: string }): boolean => cluster === name;
    const seen = (view: View<unknown>): Observable<unknown> =>
      concat(
        defer(() => view.keys()),
        view.changes,
      );
    return merge(seen(this.shared.vmis.view({ namespace, only })), seen(this.shared.vms.view({ namespace, only })));
  }

  /** Needs nothing of the tenant itself. */
  machinesOf({ namespace, name }: TenantName): Machines {
    return new Machines(this.shared, { namespace, clusterName: name });
  }

  /** The hosts that this tenant's VMIs are on, or are migrating to. */
  hostsOf({ namespace, name }: TenantName): Set<string> {
    const vmis = this.shared.vmis.view({ namespace, only: ({ cluster }) => cluster === name });
    return new Set(vmis.values().flatMap(({ host, targetHost }) => [host ?? [], targetHost ?? []].flat()));
  }

  cloudFor({ settings, ...share }: Share): Cloud {
    const { api, clock } = this.options;
    return new Cloud({ ...share, api, caches: this.shared, settings: providerSettings(settings), clock });
  }
}
