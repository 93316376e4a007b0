import { Client } from '../../../informers/api/client.ts';
import { hasCode } from '../../../informers/api/errors.ts';
import { Informer } from '../../../informers/cache/informer.ts';
import { Lister } from '../../../informers/cache/lister.ts';
import { Writer } from '../../../informers/cache/writer.ts';
import { runController } from '../../runtime/controller.ts';
import type { FleetLease } from '../lease.ts';
import type { Shared } from '../session.ts';
import { untilOffered } from '../until-offered.ts';
import { Reports, type ReportsOptions } from './controller.ts';
import { FLEET_STOPPED, planStatus, REPORTS, trimReport, type TenantReport } from './report.ts';

/** Reports take one tenant's share of the infra cluster, so a fault under many tenants holds up nothing else. */
const clientOf = ({ effects, infraShare, clock }: Shared): Client =>
  new Client({ api: effects.through(infraShare.for('reports')), clock });

/** For one term. Without the CRD it waits for it. */
export async function keepReports(
  shared: Shared,
  options: Pick<ReportsOptions, 'clusters' | 'members' | 'lease'>,
  signal: AbortSignal,
): Promise<void> {
  const { infra, metrics, clock, log } = shared;
  const { api } = infra;
  const lister = new Lister(api, { resource: REPORTS });
  await untilOffered(() => lister.version(signal), 'The fleet keeps no TenantReports', { clock, log, signal });
  const informer = new Informer({ api, resource: REPORTS, trim: trimReport, optional: true, clock, log });
  const reports = new Reports({ ...options, shared, reports: informer.view(), client: clientOf(shared) });
  runController(reports, { ...shared, name: 'report', workers: 8, meter: metrics, signal });
  informer.start(signal);
}

/** For a replica that stops: if it was the last, its reports say so, in place of what will soon be untrue. */
export async function abandonReports(shared: Shared, lease: FleetLease, signal: AbortSignal): Promise<void> {
  const kept: TenantReport[] = [];
  try {
    await new Lister(shared.infra.api, { resource: REPORTS }).list(signal, (raw) => {
      const report = trimReport(raw);
      if (report.status.lease === lease.key) kept.push(report);
    });
  } catch (error) {
    if (!hasCode(error, 403, 404)) throw error;
  }
  if (kept.length === 0 || (await lease.hasSuccessor(signal))) return;
  const writer = new Writer({ resource: REPORTS, absorb: trimReport }, clientOf(shared));
  await Promise.allSettled(
    kept.map((report) => {
      const status = planStatus(FLEET_STOPPED, undefined, report.status, shared.clock.wall());
      return writer.patch(report, { status }, signal);
    }),
  );
}
