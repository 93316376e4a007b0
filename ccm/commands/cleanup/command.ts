import { messageOf } from '../../../informers/api/errors.ts';
import type { Evidence } from '../../../informers/cache/freshness.ts';
import { rootController } from '../../../informers/clock.ts';
import type { CommonSettings, TenantSettings } from '../../config/settings.ts';
import { UsageError } from '../../config/usage-error.ts';
import { findOnVms } from '../../controllers/keep-zone/cleanup.ts';
import { NODE_CONTROLLER } from '../../controllers/node/descriptor.ts';
import { findRecords } from '../../controllers/placement/cleanup.ts';
import { SERVICE_CONTROLLER } from '../../controllers/service/descriptors.ts';
import { tenantServices } from '../../controllers/service/services.ts';
import { FairShare } from '../../fleet/fair-share.ts';
import { inOrder } from '../../scheduling/wording.ts';
import { tenantNodes } from '../../state/nodes.ts';
import { isUninitialized } from '../../state/tenant-node.ts';
import { faultOf, fillCaches, sameServer, type CommandContext } from '../context.ts';
import { someOf, type CommandOutput } from '../output.ts';
import type { Progress } from '../progress.ts';
import { strandedWithout } from '../stranded.ts';
import { found, type Chore } from './chore.ts';
import { checkIdle } from './idle.ts';
import { findOnNodes } from './nodes.ts';
import { cleanupLines, type Cleanup, type Item } from './print.ts';
import { findServices } from '../../controllers/service/cleanup.ts';

const AT_ONCE = 16;
const UNELECTED =
  'a controller with --leader-elect=false holds no Lease and cannot be noticed; make sure that none runs';

/** What is ours does not depend on which controllers are on now, so it reads the same whatever the config says. */
export function forCleanup(tenant: TenantSettings, settings: CommonSettings): TenantSettings {
  const { config } = tenant;
  const wanted = settings.cleanup.services ? [NODE_CONTROLLER, SERVICE_CONTROLLER] : [NODE_CONTROLLER];
  return {
    ...tenant,
    controllers: wanted.flatMap(({ aliases }) => aliases),
    config: {
      ...config,
      instancesV2: { ...config.instancesV2, enabled: true },
      loadBalancer: { ...config.loadBalancer, enabled: true },
    },
  };
}

const itemOf = ({ kind, name, remove }: Chore, state: Item['state'], error: string | null = null): Item => ({
  kind,
  name,
  remove,
  state,
  error,
});

/** One that fails holds up no other. */
async function doAll({ clock }: CommandContext, chores: Chore[], idle: Evidence, progress: Progress): Promise<Item[]> {
  const { signal } = rootController();
  const workers = new FairShare({ slots: AT_ONCE, each: 1, clock });
  let done = 0;
  return Promise.all(
    chores.map((chore) =>
      workers
        .run(`${chore.kind} ${chore.name}`, signal, () => chore.run(idle, signal))
        .then(
          () => itemOf(chore, 'removed'),
          (error: unknown) => itemOf(chore, 'failed', messageOf(error)),
        )
        .finally(() => progress(`Cleaned ${++done} of ${chores.length}`)),
    ),
  );
}

/** Does the work, through a context with the settings of `forCleanup`. */
export async function cleanUpThrough(
  context: CommandContext,
  { yes }: CommonSettings['cleanup'],
  progress: Progress,
): Promise<Cleanup> {
  const { tenant } = context;
  const [nodes, services] = [tenant.sharedCaches.context.use(tenantNodes), tenant.sharedCaches.built(tenantServices)];
  await fillCaches(context);
  const unread = faultOf(context, nodes.cache);
  if (unread) throw new UsageError(unread);

  const onNodes = findOnNodes(context, nodes);
  const [stranded, ...others] = await Promise.all([
    strandedWithout(context, onNodes.labels),
    findOnVms(context),
    findRecords(context),
    services ? findServices(context, services, nodes) : found(),
  ]);
  const all = [onNodes, ...others];
  // Last, so that it still holds when the writes begin.
  progress('Waiting to see whether a controller renews its Lease');
  const { idle, ...idleness } = await checkIdle(context, services !== undefined);
  const same = sameServer(tenant);
  const refusals = [
    ...(same ? [`${same}; give --context and --infra-context`] : []),
    ...all.flatMap((each) => each.refusals),
    ...idleness.refusals,
  ];
  const chores = all.flatMap((each) => each.chores.toSorted((a, b) => inOrder(a.name, b.name)));
  const acts = yes && refusals.length === 0 && idle;
  const items = acts ? await doAll(context, chores, idle, progress) : chores.map((chore) => itemOf(chore, 'listed'));

  const tainted = nodes
    .all()
    .filter(isUninitialized)
    .map(({ name }) => name);
  const unknown = all.flatMap((each) => each.unknown);
  return {
    ok: refusals.length + unknown.length === 0 && items.every(({ state }) => state !== 'failed'),
    items,
    kept: all.flatMap((each) => each.kept),
    stranded: stranded.rows,
    strandedUnknown: stranded.unknown,
    refusals,
    unknown,
    warnings: [
      ...idleness.warnings,
      ...(chores.length > 0 && refusals.length === 0 ? [UNELECTED] : []),
      ...(tenant.settings.clusterName === undefined ? ['without --cluster-name, VMs are not looked at'] : []),
      ...(tainted.length > 0
        ? [`these stay tainted until a cloud controller initialises them: ${someOf(tainted)}`]
        : []),
    ],
  };
}

/** Lists what an uninstall leaves behind, and removes it if told to. */
export async function cleanup(
  context: CommandContext,
  settings: CommonSettings,
  progress: Progress,
): Promise<CommandOutput> {
  const result = await cleanUpThrough(context, settings.cleanup, progress);
  return { lines: cleanupLines(result), json: result, failed: !result.ok };
}
