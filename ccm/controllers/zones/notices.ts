import { keyOf } from '../../../informers/cache/store.ts';
import type { Notice } from '../../../providers/terms.ts';
import type { ObjectEvent } from '../../runtime/outcome.ts';
import type { Subject } from '../../runtime/recorder.ts';
import type { Place } from '../../scheduling/layout.ts';
import type { LostSpread } from '../../scheduling/lost-spread.ts';
import type { Pod } from '../../scheduling/pod.ts';
import type { Stranded, StrandedPod, StrandedVolume } from '../../scheduling/stranded.ts';
import { hasInWords, listed, needsInWords, spreadInWords } from '../../scheduling/wording.ts';

// The three Warnings.

const NO_HOME = 'No Node fits: have the VM moved back, or add a Node that does.';

const subjectOfPod = ({ namespace, name, uid }: Pod): Subject => ({ kind: 'Pod', namespace, name, uid });

/** Nothing makes a Pod without a controller again. */
const wayOut = ({ name, workload }: Pod): string =>
  workload.kind === 'Pod'
    ? `Delete Pod ${name} and create it again, so that it starts on a Node that fits.`
    : `Delete Pod ${name}, so that it starts on a Node that fits.`;

function podMismatch({ pod, node, unmet, hasHome }: StrandedPod): ObjectEvent {
  const needs = `The Pod needs ${needsInWords(unmet)}`;
  const cause = node
    ? `${needs}, but its Node ${node.name} has ${hasInWords(node, unmet)}, so it ends at the kubelet's next restart.`
    : `${needs}, so it cannot start.`;
  const message = `${cause} ${hasHome ? wayOut(pod) : NO_HOME}`;
  return { subject: subjectOfPod(pod), reason: 'ZoneMismatch', message };
}

function volumeMismatch({ volume, users: [user], unmet, hasHome }: StrandedVolume): ObjectEvent {
  const needs = `Volume ${volume.name} needs ${needsInWords(unmet)}`;
  const cause = user
    ? `${needs}, but Node ${user.node.name} has ${hasInWords(user.node, unmet)}, so Pod ${user.pod.name} cannot start there again.`
    : `${needs}, so no Pod that uses it can start.`;
  const message = `${cause} ${user && hasHome ? wayOut(user.pod) : NO_HOME}`;
  return { subject: { kind: 'PersistentVolumeClaim', ...volume.claim }, reason: 'ZoneMismatch', message };
}

/** Nothing for a Pod that is going: its successor will be told. */
export function mismatch(found: StrandedPod | StrandedVolume): ObjectEvent | undefined {
  if ('volume' in found) return volumeMismatch(found);
  return found.pod.terminating ? undefined : podMismatch(found);
}

export function spreadLost(lost: LostSpread): ObjectEvent {
  const cause = `Node ${lost.pod.node} has moved, and the Pod now ${spreadInWords(lost)}.`;
  const message = `${cause} Delete the Pod to have it placed again, or leave that to the descheduler.`;
  return { subject: subjectOfPod(lost.pod), reason: 'SpreadLost', message };
}

/** It names no host: a tenant learns of those only what the config copies. */
export function changeAhead({ pods, volumes }: Stranded, after: Place): Notice | undefined {
  const names = [
    ...volumes.map(({ volume }) => `claim ${keyOf(volume.claim)}`),
    ...pods.map(({ pod }) => `Pod ${keyOf(pod)}`),
  ];
  if (names.length === 0) return undefined;
  const place = hasInWords(
    after,
    [...volumes, ...pods].flatMap(({ unmet }) => unmet),
  );
  const message = `The VM is migrating to a host with ${place}, which will strand ${listed(names)}.`;
  return { reason: 'ZoneChangeAhead', message };
}
