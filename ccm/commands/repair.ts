import type { ApiRequest } from '../../informers/api/api.ts';
import { Client } from '../../informers/api/client.ts';
import { messageOf } from '../../informers/api/errors.ts';
import { pathOf } from '../../informers/api/resource.ts';
import type { RawObject } from '../../informers/cache/store.ts';
import { sleep } from '../../informers/clock.ts';
import type { Vmi } from '../../providers/kubevirt/instances/vmi.ts';
import { MIGRATION_UID_LABEL, trimLauncherPod, type LauncherPod } from '../../providers/kubevirt/launcher-pod.ts';
import { isOver, MIGRATIONS, newMigration, trimMigration } from '../../providers/kubevirt/migration.ts';
import { PODS } from '../../providers/service-api.ts';
import type { CommonSettings, TenantSettings } from '../config/settings.ts';
import { UsageError } from '../config/usage-error.ts';
import { NODE_CONTROLLER } from '../controllers/node/descriptor.ts';
import { PLACEMENT_CONTROLLER } from '../controllers/placement/descriptor.ts';
import { planRepairs, type Repair } from '../controllers/placement/repair.ts';
import { DELETE_AFTER } from '../controllers/placement/tries.ts';
import { ZONE } from '../scheduling/topology.ts';
import { tenantStranding } from '../state/stranding.ts';
import { tenantTies } from '../state/ties.ts';
import { faultOf, fillCaches, type CommandContext } from './context.ts';
import { within } from './deadline.ts';
import { counted, inBlocks, table, type CommandOutput } from './output.ts';
import type { Progress } from './progress.ts';
import { untilJudged } from './stranded.ts';

const POLL_INTERVAL = 500;

type Row = Repair & { result: 'listed' | 'migrated' | 'failed' };

/** It needs no webhook, but reads what the webhooks do. */
export const forRepair = (tenant: TenantSettings): TenantSettings => ({
  ...tenant,
  admission: true,
  controllers: [NODE_CONTROLLER, PLACEMENT_CONTROLLER].flatMap(({ aliases }) => aliases),
});

/** Makes one migration, and resolves with why it failed, if it did. */
async function migrate(context: CommandContext, vmi: Vmi, zone: string): Promise<string | undefined> {
  const { tenant, clock } = context;
  const { namespace } = tenant;
  const client = new Client({ api: tenant.infra.api, clock });
  const migrations = { ...MIGRATIONS, namespace };
  const body = newMigration(vmi, 'repair', { [ZONE[0]]: zone });
  const { name } = body.metadata;
  const ask = <T>(request: Omit<ApiRequest, 'signal'>): Promise<T> =>
    within(context, (signal) => client.request<T>({ ...request, signal }));
  const made = await ask<RawObject & { spec?: unknown }>({ method: 'POST', path: pathOf(migrations), body });
  const giveUp = (why: string): Promise<string> =>
    ask({ method: 'DELETE', path: pathOf(migrations, name) }).then(() => why);
  if (!trimMigration(made).aimed) return giveUp('this KubeVirt cannot aim a migration; that takes v1.6');
  for (;;) {
    await sleep(clock, POLL_INTERVAL, new AbortController().signal);
    const migration = trimMigration(await ask({ method: 'GET', path: pathOf(migrations, name) }));
    if (isOver(migration)) return migration.phase === 'Failed' ? `the migration ${name} failed` : undefined;
    const labels = { [MIGRATION_UID_LABEL]: migration.uid };
    const pods = await within(context, (signal) => client.list<RawObject>({ ...PODS, namespace }, labels, signal));
    const isStuck = ({ host, createdAt }: LauncherPod): boolean =>
      !host && tenant.cloud.time() - createdAt > DELETE_AFTER;
    if (pods.map(trimLauncherPod).some(isStuck)) return giveUp('no host there has room');
  }
}

function linesFor(rows: readonly Row[], unknown: readonly string[], uncured: boolean): string[] {
  const cells = rows.map(({ vm, from, to, why, obstacle, result }) => [vm, from, to, why, obstacle ?? result]);
  const listedOnly = rows.filter(({ result, obstacle }) => result === 'listed' && !obstacle).length;
  return inBlocks([
    rows.length > 0 ? table(['VM', 'FROM', 'TO', 'FOR', 'STATE'], cells) : [],
    [
      ...unknown.map((fault) => `Unknown: ${fault}`),
      ...(listedOnly > 0 ? [`Nothing was changed. Add --yes to make ${counted(listedOnly, 'migration')}.`] : []),
      ...(uncured ? ['Work is stranded, and no migration to another zone would cure it; see status.'] : []),
      ...(rows.length + unknown.length === 0 && !uncured ? ['No VM is away from a zone that needs it.'] : []),
    ],
  ]);
}

/** Lists the migrations that would bring a tenant's VMs home, and makes them one by one if told to. */
export async function repair(
  context: CommandContext,
  { cleanup: { yes } }: CommonSettings,
  progress: Progress,
): Promise<CommandOutput> {
  const { cloud, settings, sharedCaches, caches } = context.tenant;
  const [ties, stranding] = [sharedCaches.built(tenantTies), sharedCaches.built(tenantStranding)];
  if (!ties || !stranding) throw new UsageError('repair needs instancesV2.enabled');
  if (settings.clusterName === undefined)
    throw new UsageError("repair needs --cluster-name, which tells this tenant's VMs from others'");
  await fillCaches(context);
  const faults = caches.flatMap((cache) => faultOf(context, cache) ?? []);
  if (faults.length > 0 || !cloud.vms.fresh)
    throw new UsageError(...(faults.length > 0 ? faults : ['repair needs the right to list hosts']));
  await untilJudged(context);
  const rows = planRepairs(cloud.vms, ties, stranding).map((each): Row => ({ ...each, result: 'listed' }));
  for (const row of yes ? rows : []) {
    const vmi = cloud.vms.get(row.vm)?.vmi;
    if (!vmi || row.obstacle) continue;
    progress(`Migrating ${row.vm} to zone ${row.to}`);
    row.obstacle = (await migrate(context, vmi, row.to).catch(messageOf)) ?? null;
    row.result = row.obstacle ? 'failed' : 'migrated';
  }
  const { unknown } = stranding.survey();
  const uncured = rows.length === 0 && stranding.findings.size > 0;
  const ok = unknown.length === 0 && !uncured && rows.every(({ obstacle }) => !obstacle);
  return { lines: linesFor(rows, unknown, uncured), json: { ok, migrations: rows, unknown }, failed: !ok };
}
