import { EMPTY, filter } from 'rxjs';
import { keyOf } from '../../../informers/cache/store.ts';
import { wakeUps } from '../../../informers/cache/view.ts';
import { mergeLasting } from '../../../informers/merge.ts';
import type { TenantContext } from '../../state/context.ts';
import { trustedFor } from '../health/contact.ts';
import type { HealthSource, Problem } from '../health/health.ts';
import { tenantBackends } from './backends.ts';
import { obstaclesOf } from './obstacles.ts';
import { tenantServices, type Services } from './services.ts';

/** A new load balancer gets this long for its address. */
const TIME_TO_START = 120_000;

/** Services that can get no traffic. */
export function serviceHealth({ use, cloud, clock }: TenantContext): HealthSource {
  const services = use(tenantServices);
  const { cache, loadBalancers } = services;
  const { endpoints } = cloud;
  const backends = endpoints && use(tenantBackends);

  function problemsOf({ service, existing, notices }: ReturnType<Services['survey']>[number]): Problem[] {
    const subject = `Service ${keyOf(service)}`;
    const [obstacle] = obstaclesOf(service, notices, { backends, endpoints });
    if (existing?.ingress.length) {
      const fix = "The Service's Events in the tenant say more; see also `status`.";
      const message = `${subject}: ${obstacle?.message ?? ''}`;
      return obstacle ? [{ health: 'Degraded', reason: 'ServiceUnreachable', subject, message, fix }] : [];
    }
    const message = `${subject} has no ${existing ? 'address' : 'infra Service'}${obstacle ? `: ${obstacle.message}` : ''}`;
    const fix = existing
      ? `Read the Events of the infra Service ${loadBalancers.nameOf(service)}; its pool may be empty.`
      : "The Service's Events in the tenant name the setting, quota or role that is in the way.";
    const dueIn = existing && existing.createdAt + TIME_TO_START - cloud.time();
    return [{ health: 'Degraded', reason: 'LoadBalancerPending', subject, message, fix, dueIn }];
  }

  return {
    changes: mergeLasting(
      backends?.wakeUps ?? wakeUps(cache, (service) => services.keysOf(service)),
      loadBalancers.changes,
      endpoints?.changes ?? EMPTY,
    ).pipe(filter((names) => names.length > 0)),
    problems: () =>
      [cache, loadBalancers.cache].every((each) => trustedFor(each, clock) > 0)
        ? services.survey().flatMap(problemsOf)
        : [],
  };
}
