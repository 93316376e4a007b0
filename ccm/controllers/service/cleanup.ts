import { Client } from '../../../informers/api/client.ts';
import { messageOf } from '../../../informers/api/errors.ts';
import { basedOn, type Current, type Evidence } from '../../../informers/cache/freshness.ts';
import { keyOf } from '../../../informers/cache/store.ts';
import { Writer } from '../../../informers/cache/writer.ts';
import { sleep } from '../../../informers/clock.ts';
import { SERVICES } from '../../../providers/service-api.ts';
import type { Nodes } from '../../state/nodes.ts';
import type { Services } from './services.ts';
import { FINALIZER, hasFinalizer, isDisowned, NO_ADDRESS, type TenantService } from './tenant-service.ts';
import { within } from '../../commands/deadline.ts';
import { faultOf, type CommandContext } from '../../commands/context.ts';
import { found, type Chore, type Found } from '../../commands/cleanup/chore.ts';
import { untilWritten } from '../../commands/cleanup/retry.ts';

const POLL_INTERVAL = 500;

function readInfraService(context: CommandContext, name: string): Promise<object | undefined> {
  const { tenant, clock } = context;
  const client = new Client({ api: tenant.infra.api, clock });
  return within(context, (signal) => client.get<object>({ ...SERVICES, namespace: tenant.namespace }, name, signal));
}

/** Removes an infra Service, and resolves once it is gone. `deleted` is called as soon as it is on its way. */
async function removeInfraService(
  context: CommandContext,
  { loadBalancers }: Services,
  { name, ended }: { name: string; ended: Current<{ uid: string }> },
  signal: AbortSignal,
  deleted?: () => Promise<void>,
): Promise<void> {
  const { clock, timeout } = context;
  let evidence: Evidence | undefined;
  await untilWritten(name, async () => (evidence = await loadBalancers.remove(ended, signal)));
  await deleted?.();
  // A command's caches have no watch, so only a live read shows that it has gone.
  for (const until = clock.now() + timeout; !evidence && (await readInfraService(context, name));) {
    if (clock.now() > until) throw new Error(`the infra Service ${name} is still being deleted; run this again later`);
    await sleep(clock, POLL_INTERVAL, signal);
  }
}

/** As when a Service ends: the infra Service goes first, and the finalizer last. */
function choreFor(context: CommandContext, services: Services, service: TenantService): Chore {
  const { cache, loadBalancers } = services;
  const writer = new Writer(cache, new Client({ api: context.tenant.api, clock: context.clock, urgent: true }));
  const name = loadBalancers.nameOf(service);
  const existing = loadBalancers.get(name);
  // The address of a Service that has since got another's class is that controller's.
  const ourAddress = service.ingress.length > 0 && (!service.otherClass || isDisowned(service, existing));
  const edit = (write: (current: TenantService) => Promise<unknown>): Promise<void> =>
    untilWritten(service.name, async () => {
      const current = cache.get(keyOf(service));
      if (current?.uid === service.uid) await write(current);
    });
  return {
    kind: 'Service',
    name: keyOf(service),
    remove: [
      existing && `infra Service ${name}`,
      ourAddress && `address ${service.ingress.map(({ ip, hostname }) => ip ?? hostname).join(' and ')}`,
      hasFinalizer(service) && 'finalizer',
    ].filter((what) => typeof what === 'string'),
    async run(idle, signal) {
      const ended = basedOn([idle], { uid: service.uid });
      await removeInfraService(context, services, { name, ended }, signal, async () => {
        if (ourAddress) await edit((current) => writer.patch(current, NO_ADDRESS, signal, { status: true }));
      });
      await edit(async (current) => {
        const finalizers = current.finalizers.filter((each) => each !== FINALIZER);
        if (hasFinalizer(current)) await writer.patch(current, { metadata: { finalizers } }, signal);
      });
    },
  };
}

function orphanChore(context: CommandContext, services: Services, name: string): Chore {
  // An infra Service is named `a` and then its tenant Service's UID, as much as fits.
  const uid = name.slice(1);
  return {
    kind: 'InfraService',
    name,
    remove: ['all of it; it has no tenant Service'],
    run: (idle, signal) => removeInfraService(context, services, { name, ended: basedOn([idle], { uid }) }, signal),
  };
}

/** Those whose infra Service exists, though not as this cluster's. */
async function mislabelled(
  context: CommandContext,
  services: Services,
  unmatched: TenantService[],
): Promise<Set<TenantService>> {
  const result = new Set<TenantService>();
  for (const service of unmatched) {
    if (await readInfraService(context, services.loadBalancers.nameOf(service))) result.add(service);
  }
  return result;
}

/** This cluster's infra Services, and our finalizers and addresses on the tenant's. */
export async function findServices(context: CommandContext, services: Services, nodes: Nodes): Promise<Found> {
  const { cache, loadBalancers } = services;
  const { namespace, settings } = context.tenant;
  const refusals = [cache, loadBalancers.cache].flatMap((each) => faultOf(context, each) ?? []);
  if (refusals.length > 0) return found({ refusals });

  const isMatched = (service: TenantService): boolean => loadBalancers.get(loadBalancers.nameOf(service)) !== undefined;
  // Another class's controller may use the same finalizer.
  const ours = cache.values().filter((each) => isMatched(each) || (hasFinalizer(each) && !each.otherClass));
  const orphans = services.orphans();
  const unmatched = ours.filter((service) => !isMatched(service));
  // With the wrong tenant every infra Service looks left over, and with the wrong namespace every finalizer does.
  const related = ours.some(isMatched) || nodes.all().some((node) => nodes.instances.lookup(node).state === 'found');
  if (!related && (orphans.length > 0 || unmatched.some(({ ingress }) => ingress.length > 0))) {
    const place = `cluster "${settings.clusterName ?? ''}" in infra namespace "${namespace}"`;
    const hint = 'check --context, --namespace and --cluster-name';
    return found({ refusals: [`no Node or Service of this tenant belongs to ${place}; ${hint}`] });
  }

  let others: Set<TenantService>;
  try {
    others = await mislabelled(context, services, unmatched);
  } catch (error) {
    return found({ refusals: [`cannot read an infra Service: ${messageOf(error)}`] });
  }
  const isOurName = (name: string): boolean => loadBalancers.nameOf({ uid: name.slice(1) }) === name;
  const otherLabel = "finalizer: its infra Service is not labelled as this cluster's; check --cluster-name";
  return found({
    chores: [
      ...ours.filter((service) => !others.has(service)).map((service) => choreFor(context, services, service)),
      ...orphans.filter(isOurName).map((name) => orphanChore(context, services, name)),
    ],
    kept: [
      ...[...others].map((service) => ({ kind: 'Service' as const, name: keyOf(service), why: otherLabel })),
      ...orphans
        .filter((name) => !isOurName(name))
        .map((name) => ({ kind: 'InfraService' as const, name, why: 'no controller gives a name like this' })),
    ],
  });
}
