import { filter, map, merge, type Observable } from 'rxjs';
import { Bucket } from '../../../informers/api/bucket.ts';
import type { Client } from '../../../informers/api/client.ts';
import { keyOf } from '../../../informers/cache/store.ts';
import { wakeUps, type Changed, type Source, type View } from '../../../informers/cache/view.ts';
import { Writer } from '../../../informers/cache/writer.ts';
import { fields, list } from '../../../providers/untrusted.ts';
import { STARTING } from '../../controllers/health/contact.ts';
import type { TenantHealth } from '../../controllers/health/health.ts';
import type { Controller, ReconcileContext } from '../../runtime/controller.ts';
import { AWAITING_FRESH_CACHES, done, waitingFor, type Outcome } from '../../runtime/outcome.ts';
import { LONGEST_START } from '../../state/workload-caches.ts';
import type { Cluster } from '../cluster.ts';
import type { Member } from '../member.ts';
import type { Shared } from '../session.ts';
import { NO_SHARD, planStatus, REPORTS, type TenantReport } from './report.ts';

export interface ReportsOptions {
  shared: Pick<Shared, 'settings' | 'healthChanges' | 'clock'>;
  clusters: View<Cluster>;
  members: ReadonlyMap<string, Member>;
  reports: Source<TenantReport>;
  client: Client;
  lease: string;
}

/** For each tenant, since one can make its health flap. */
const WRITES = { qps: 0.2, burst: 10 };
/** For a report that we have not been keeping. It can pass twice, as the tenant's state changes once. */
const TIME_TO_CLAIM = 3000;
/** The shard that does select a Cluster has written its report by then. */
const TIME_FOR_OTHER_SHARDS = 10_000;

const saysStarting = (problems: unknown): boolean =>
  list(problems).some((each) => fields(each).reason === STARTING.reason);

/** A restart of ours is no news of a tenant, unless reading it takes too long or a worker has gone down meanwhile. */
function patienceFor(
  { health, problems, nodes }: TenantHealth,
  report: TenantReport | undefined,
  lease: string,
): number {
  if (!saysStarting(problems)) return 0;
  if (report?.status.lease !== lease) return TIME_TO_CLAIM;
  if (saysStarting(report.status.problems)) return 0;
  const { ready = Infinity } = fields(report.status.nodes);
  return health === 'Degraded' && nodes && nodes.ready < Number(ready) ? 0 : LONGEST_START;
}

/** Keeps a TenantReport for each labelled Cluster, for one term of the fleet's Lease. */
export class Reports implements Controller {
  readonly wakeUps: Observable<Changed>;
  private readonly buckets = new WeakMap<Member, Bucket>();

  constructor(private readonly options: ReportsOptions) {
    const { shared, clusters, reports, lease } = options;
    // Two shards whose selectors overlap would otherwise undo each other's writes without end.
    const changes = reports.changes.pipe(filter(({ after }) => (after?.status.lease ?? lease) === lease));
    this.wakeUps = merge(
      wakeUps(clusters, (cluster) => [keyOf(cluster)]),
      wakeUps({ changes, freshnesses: reports.freshnesses }, (report) => [keyOf(report)]),
      shared.healthChanges.pipe(map((key) => [key])),
    );
  }

  keys(): string[] {
    return [...new Set([...this.options.members.keys(), ...this.options.reports.keys()])];
  }

  async reconcile(key: string, { signal }: ReconcileContext): Promise<Outcome> {
    const { shared, members, lease } = this.options;
    const { settings, clock } = shared;
    const [clusters, reports] = [this.options.clusters.fresh(), this.options.reports.fresh()];
    if (!clusters || !reports) return AWAITING_FRESH_CACHES;
    const [cluster, report, member] = [clusters.get(key), reports.get(key), members.get(key)];
    if (cluster?.profile === undefined) {
      if (report) await this.writerIn(report).remove(report, clusters, signal);
      return done();
    }

    const ours = settings.selector?.matches(cluster.labels) !== false;
    const health = ours ? member?.monitor.health.value : NO_SHARD;
    if (!member || !health || (!ours && report && report.status.lease !== lease)) return done();
    const status = planStatus(health, ours ? lease : undefined, report?.status ?? {}, clock.wall());
    if (!status && report?.owner === cluster.uid) return done();

    const patience = ours ? patienceFor(health, report, lease) : TIME_FOR_OTHER_SHARDS;
    const bucket = this.buckets.get(member) ?? new Bucket(WRITES, clock);
    this.buckets.set(member, bucket);
    const wait = Math.max(member.since + patience - clock.now(), bucket.waitFor(1));
    if (wait > 0) return waitingFor('the tenant to settle', wait);
    bucket.take(1);

    const { name, uid, apiVersion } = cluster;
    const metadata = { name, ownerReferences: [{ apiVersion, kind: 'Cluster', name, uid }] };
    const body = { apiVersion: `${REPORTS.group}/${REPORTS.version}`, kind: 'TenantReport', metadata, status };
    const writer = this.writerIn(cluster);
    await (report ? writer.patch(report, body, signal) : writer.create(body, signal));
    return done();
  }

  private writerIn({ namespace }: { namespace: string }): Writer<TenantReport> {
    const { reports, client } = this.options;
    return new Writer({ resource: { ...REPORTS, namespace }, absorb: (raw) => reports.absorb(raw) }, client);
  }
}
