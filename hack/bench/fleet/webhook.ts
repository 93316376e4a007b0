import { randomUUID } from 'node:crypto';
import type { Controller, Metrics } from '../../lab/controller.ts';
import { asTarget, defineLauncher } from '../../lab/kubevirt/launcher.ts';
import type { VMI } from '../../lab/kubevirt/types.ts';
import type { Lab } from '../../lab/lab.ts';
import type { V1Pod } from '../../lab/objects.ts';
import type { User } from '../../lab/user.ts';
import type { Report } from '../scenario.ts';
import type { StandIns } from './stand-ins.ts';

const REVIEWS = 1500;
const BUCKETS = 'kubevirt_ccm_admission_duration_seconds_bucket';
/** What an idle fleet asks for too: watches, the lists of one item that check on them, Leases and Secrets. */
const ROUTINE = /watch=|limit=1\b|\/leases|\/secrets/;

/** In milliseconds, the bound of the first bucket that holds this share of the reviews between two scrapes. */
function percentile(before: Metrics, after: Metrics, share: number): number {
  const buckets = after.samples
    .filter(({ name, labels }) => name === BUCKETS && labels.webhook === 'pods')
    .map(({ labels, value }) => ({ bound: Number(labels.le), count: value - (before.value(BUCKETS, labels) ?? 0) }));
  const all = Math.max(...buckets.map(({ count }) => count));
  return (buckets.find(({ count }) => count >= share * all)?.bound ?? NaN) * 1000;
}

/** In turn: the Pod of a migration, of a restart, of another migration and of a new VM. */
function launcherOf(vmi: VMI, turn: number): V1Pod {
  const uid = randomUUID();
  if (turn % 2 === 0) return asTarget(defineLauncher(vmi), { name: uid, uid }, vmi.status?.nodeName ?? '');
  return defineLauncher(turn % 4 === 1 ? vmi : { ...vmi, metadata: { ...vmi.metadata, name: 'new', uid } });
}

/** Has the real API server review launcher Pods of all tenants, as dry runs, one at a time. */
export async function measureWebhook(
  { infra }: Lab,
  fleet: Controller,
  user: User,
  groups: StandIns[],
  report: Report,
): Promise<void> {
  const vmis = (await infra.api.vmis().list()).filter(({ metadata }) => metadata?.namespace?.startsWith('tenant-'));
  const requests = (): number =>
    user.requests().filter(({ uri }) => !ROUTINE.test(uri)).length + groups.reduce((sum, { asked }) => sum + asked, 0);
  const [before, asked] = [await fleet.metrics(), requests()];
  let confined = 0;
  for (let i = 0; i < REVIEWS; i++) {
    // A prime stride reaches every tenant and every worker.
    const vmi = vmis[(i * 7919) % vmis.length] ?? {};
    const path = `${infra.api.pods(vmi.metadata?.namespace).path}?dryRun=All`;
    const { metadata } = await infra.api.request<V1Pod>('POST', path, launcherOf(vmi, i));
    const placed = metadata?.annotations?.['ccm.kubevirt.io/placed'];
    if (placed === undefined) throw new Error(`A Pod of ${vmi.metadata?.namespace ?? ''} was not placed`);
    if (placed === 'confined') confined++;
  }
  if (confined === 0) throw new Error('No Node was tied');
  const after = await fleet.metrics();
  const load = `${REVIEWS.toLocaleString('en')} launcher Pods`;
  report(`of ${load}, targets of tied Nodes`, 'count', confined);
  report("the Pod webhook's own time, at most, at the median", 'ms', percentile(before, after, 0.5));
  report("the Pod webhook's own time, at most, at the 99th percentile", 'ms', percentile(before, after, 0.99));
  report(`requests to any API server during ${load}, beyond the routine`, 'requests', requests() - asked);
}
