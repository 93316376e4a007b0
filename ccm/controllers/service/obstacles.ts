import type { Endpoints } from '../../../providers/kubevirt/services/endpoints.ts';
import type { Notice } from '../../../providers/terms.ts';
import { NO_BACKENDS, type Backends } from './backends.ts';
import type { TenantService } from './tenant-service.ts';

/** The Warnings that mean no traffic, or none as the Service now stands. */
const OBSTACLES = [
  'NoBackends',
  'NodePortMissing',
  'LoadBalancerTooLarge',
  'LoadBalancerRefused',
  'LoadBalancerLeftBehind',
];

/** What keeps traffic from a Service, for `status` and `doctor`. `notices` are those of its state. */
export function obstaclesOf(
  service: TenantService,
  notices: readonly Notice[],
  { backends, endpoints }: { backends?: Backends; endpoints?: Endpoints },
): Notice[] {
  const obstacles = notices.filter(({ reason }) => OBSTACLES.includes(reason));
  if (!backends?.fresh()) return obstacles;
  const state = endpoints?.inspect(backends.services.loadBalancers.nameOf(service), backends.of(service));
  return state?.leadsNowhere ? [...obstacles, NO_BACKENDS[backends.causeOfNone(service)]] : obstacles;
}
