import { isFresh } from '../../informers/cache/view.ts';
import { childOf, type Clock } from '../../informers/clock.ts';
import type { Log } from '../../informers/log.ts';
import type { InfraCaches } from '../../providers/kubevirt/caches.ts';
import { hasEnded, LAUNCHER_LABELS } from '../../providers/kubevirt/launcher-pod.ts';
import { CLUSTER_LABEL } from '../../providers/names.ts';
import { labelsIn } from '../../providers/untrusted.ts';
import { controllersOn } from '../controllers/all.ts';
import { HOST_DRAIN_CONTROLLER } from '../controllers/host-drain/descriptor.ts';
import { protects } from '../controllers/host-drain/hold.ts';
import { reviewEviction } from '../controllers/host-drain/webhook.ts';
import { PLACEMENT_CONTROLLER } from '../controllers/placement/descriptor.ts';
import { placeLauncher } from '../controllers/placement/webhook.ts';
import type { Recorder } from '../runtime/recorder.ts';
import type { ServedCluster } from '../state/served-cluster.ts';
import type { Webhooks } from './review.ts';

/** Well within the ten seconds that an API server waits by default. */
const WRITE_DEADLINE = 3000;

export interface WebhooksOptions {
  /** Nothing for a cluster that this process does not serve. */
  served(namespace: string, cluster: string): ServedCluster | undefined;
  caches: Pick<InfraCaches, 'launchers' | 'vmis'>;
  /** Whether the caches that say what is served have been filled. */
  isReady(): boolean;
  /** For Events on the infra cluster. */
  recorder: Recorder;
  clock: Clock;
  log: Log;
  signal: AbortSignal;
}

/** Hands each review to its feature, if it is about a launcher Pod of a cluster that is served. */
export function webhooksFor(options: WebhooksOptions): Webhooks {
  const { caches, recorder, clock, log } = options;
  return {
    pods(pod, namespace) {
      const labels = labelsIn(pod.metadata?.labels);
      const isLauncher = Object.entries(LAUNCHER_LABELS).every(([key, value]) => labels[key] === value);
      const cluster = isLauncher && options.isReady() && options.served(namespace, labels[CLUSTER_LABEL] ?? '');
      return cluster && controllersOn(cluster.settings).includes(PLACEMENT_CONTROLLER)
        ? placeLauncher(pod, cluster)
        : pod;
    },

    async evictions({ namespace, name, dryRun }) {
      const launchers = caches.launchers.view({ namespace });
      if (launchers.polled || !name.startsWith('virt-launcher-')) return undefined;
      const pod = launchers.get(name);
      if (!options.isReady() || (!pod && !isFresh(launchers)))
        return 'kubevirt-ccm has not read the launcher Pods yet.';
      const vmi = pod && caches.vmis.view({ namespace }).get(pod.vmiName);
      // The Pods that a migration has left, or has yet to reach, hold no guest.
      if (!vmi || vmi.uid !== pod.vmiUID || vmi.host !== pod.host || hasEnded(pod) || pod.deleting) return undefined;
      const cluster = options.served(namespace, vmi.cluster ?? '');
      if (!cluster || !protects(cluster.settings) || !controllersOn(cluster.settings).includes(HOST_DRAIN_CONTROLLER))
        return undefined;
      const writing = childOf(options.signal);
      const cancel = clock.after(WRITE_DEADLINE, () => writing.abort(new Error('the write took too long')));
      try {
        return await reviewEviction({ vm: vmi.name, dryRun, recorder, log, signal: writing.signal }, cluster);
      } finally {
        cancel();
        writing.abort();
      }
    },
  };
}
