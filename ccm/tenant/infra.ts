import type { Api } from '../../informers/api/api.ts';
import type { CacheStatus } from '../../informers/cache/view.ts';
import type { Clock } from '../../informers/clock.ts';
import type { Log } from '../../informers/log.ts';
import { allNeeds, type Cloud } from '../../providers/cloud.ts';
import { infraCaches, type InfraCaches } from '../../providers/kubevirt/caches.ts';
import { kubeVirtCloud, type ProviderOptions } from '../../providers/kubevirt/provider.ts';
import { clusterLabelOf } from '../../providers/kubevirt/services/infra-service.ts';
import type { KubeVirtSettings } from '../../providers/kubevirt/settings.ts';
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
export interface Share extends Pick<ProviderOptions, 'clients' | 'namespace' | 'log' | 'signal'> {
  settings: TenantSettings;
}

function providerSettings(settings: TenantSettings): KubeVirtSettings {
  const { config, clusterName } = settings;
  return {
    clusterName,
    addresses: config.addresses,
    services: {
      ...config.loadBalancer,
      infraLabels: config.infraLabels,
      infraAnnotations: config.infraAnnotations,
      clusterName: clusterName ?? 'kubernetes',
    },
    needs: needsOf(settings).cloud,
  };
}

/** The process's side of the infra cluster: one connection and one set of caches, however many tenants there are. */
export class Infra {
  readonly api: Api;
  readonly caches: readonly CacheStatus[];
  private readonly options: InfraOptions;
  private readonly shared: InfraCaches;

  constructor(options: InfraOptions) {
    const { api, tenants, namespace, clock, log } = options;
    const { addresses, services } = providerSettings(tenants[0]);
    this.options = options;
    this.api = api;
    this.shared = infraCaches({
      api,
      needs: allNeeds(tenants.map((tenant) => needsOf(tenant).cloud)),
      addresses,
      only: namespace && { namespace, clusterLabel: clusterLabelOf(services) },
      clock,
      log,
    });
    this.caches = this.shared.needed.map(({ status }) => status);
  }

  /** The one namespace that is watched, if there is only one. */
  get namespace(): string | undefined {
    return this.options.namespace?.();
  }

  /** With `once`, the caches list and do not watch. */
  start(signal: AbortSignal, once = false): void {
    for (const cache of this.shared.needed) cache.start(signal, once);
  }

  cloudFor({ settings, ...share }: Share): Cloud {
    const { api, clock } = this.options;
    return kubeVirtCloud({ ...share, api, caches: this.shared, settings: providerSettings(settings), clock });
  }
}
