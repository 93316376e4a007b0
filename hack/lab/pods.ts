import type { V1ObjectMeta, V1Pod, V1PodSpec } from './objects.ts';
import type { Api, Query } from './api.ts';
import { ignoring } from './client.ts';
import { eventually } from './wait.ts';
import type { Watch } from './watch.ts';

/** A Pod with this annotation stays Terminating until the annotation is removed. */
export const SLOW_TO_STOP = 'lab.invalid/slow-to-stop';

export function pod(name: string, spec: Partial<V1PodSpec> = {}, metadata: V1ObjectMeta = {}): V1Pod {
  return {
    metadata: { name, ...metadata },
    spec: { containers: [{ name: 'app', image: 'app.invalid/app' }], ...spec },
  };
}

export const isReady = ({ status }: V1Pod): boolean =>
  status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True') ?? false;

/** Stands in for every kubelet's handling of Pods: a bound Pod turns Running and Ready, and a deleted one goes. */
export function runPods(tenant: Api, query?: Query): Promise<Watch<V1Pod>> {
  const handle = async ({ metadata = {}, status }: V1Pod): Promise<void> => {
    const { name = '', namespace, uid, deletionTimestamp, annotations } = metadata;
    const pods = tenant.pods(namespace);
    if (deletionTimestamp) {
      if (!annotations?.[SLOW_TO_STOP]) await pods.delete(name, { gracePeriodSeconds: 0, preconditions: { uid } });
    } else if (status?.phase === 'Pending') {
      const running = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
      await pods.patch(`${name}/status`, { metadata: { resourceVersion: metadata.resourceVersion }, status: running });
    }
  };
  return tenant.pods().watch(({ type, object }) => {
    if (type === 'DELETED' || !object.spec?.nodeName) return;
    // A conflict means that the Pod has changed, which brings it here again.
    eventually(async () => tenant.closed || handle(object).catch(ignoring(404, 409))).catch(() => undefined);
  }, query);
}

/** Creates or updates a disruption budget, with the status that kube-controller-manager would give it. */
export async function setBudget(
  tenant: Api,
  name: string,
  { labels, allowed, namespace = 'default' }: { labels: Record<string, string>; allowed: number; namespace?: string },
): Promise<void> {
  const budgets = tenant.budgets(namespace);
  const spec = { minAvailable: 1, selector: { matchLabels: labels } };
  await budgets.create({ metadata: { name }, spec }).catch(ignoring(409));
  const healthy = { currentHealthy: allowed + 1, desiredHealthy: 1, expectedPods: allowed + 1 };
  await budgets.patchStatus(name, { observedGeneration: 1, disruptionsAllowed: allowed, ...healthy });
}
