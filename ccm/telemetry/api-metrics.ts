import type { Api } from '../../informers/api/api.ts';
import type { CacheStatus } from '../../informers/cache/view.ts';
import { counter, gauge, type SetGauge } from './meter.ts';

// Metrics of API servers and of the caches that follow them.

export const API_METRICS = {
  up: gauge('kubevirt_ccm_api_server_up', '0 while an API server is away.', 'api'),
  requests: counter('rest_client_requests_total', 'Requests to API servers.', 'code', 'method', 'host'),
  synced: gauge('kubevirt_ccm_informer_synced', '1 once a cache is filled.', 'api', 'resource'),
  fresh: gauge('kubevirt_ccm_informer_fresh', '1 while a cache follows its server.', 'api', 'resource'),
  contact: gauge(
    'kubevirt_ccm_informer_last_contact_timestamp_seconds',
    'When a cache was last known to follow its server.',
    'api',
    'resource',
  ),
};

export function measureApi(
  set: SetGauge,
  api: Pick<Api, 'name' | 'fault'>,
  caches: readonly CacheStatus[],
  wall: number,
): void {
  set(API_METRICS.up, Number(api.fault === undefined), { api: api.name });
  for (const { resource, freshness } of caches.filter(({ polled }) => !polled)) {
    const labels = { api: api.name, resource: resource.plural };
    set(API_METRICS.synced, Number(freshness.state !== 'unknown'), labels);
    set(API_METRICS.fresh, Number(freshness.state === 'fresh'), labels);
    set(API_METRICS.contact, (freshness.state === 'fresh' ? wall : freshness.since) / 1000, labels);
  }
}
