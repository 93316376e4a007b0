import type { ApiRequest } from '../../../informers/api/api.ts';
import { Client } from '../../../informers/api/client.ts';
import { hasCode, messageOf } from '../../../informers/api/errors.ts';
import { pathOf, type Resource } from '../../../informers/api/resource.ts';
import { Lister } from '../../../informers/cache/lister.ts';
import type { Query } from '../../../informers/cache/query.ts';
import { identify, type RawObject } from '../../../informers/cache/store.ts';
import { VMIS, VMS } from '../../../providers/kubevirt/instances/vmi.ts';
import { MIGRATIONS, PURPOSE_LABEL, trimMigration } from '../../../providers/kubevirt/migration.ts';
import { RECORD_KEYS } from '../../../providers/kubevirt/vm-records.ts';
import { CLUSTER_LABEL } from '../../../providers/names.ts';
import { found, type Chore, type Found, type Subject } from '../../commands/cleanup/chore.ts';
import { untilWritten } from '../../commands/cleanup/retry.ts';
import type { CommandContext } from '../../commands/context.ts';
import { within } from '../../commands/deadline.ts';

/** The records of placement and of host drains on this cluster's VMs, and the migrations that those made. */
export async function findRecords(context: CommandContext): Promise<Found> {
  const { tenant, clock } = context;
  const { namespace, settings } = tenant;
  if (settings.clusterName === undefined) return found();
  const client = new Client({ api: tenant.infra.api, clock });
  const list = (kind: Resource, labels: Query['labels']): Promise<RawObject[]> =>
    within(context, async (signal) => {
      const items: RawObject[] = [];
      await new Lister(client, { resource: { ...kind, namespace }, labels }).list(signal, (raw) => items.push(raw));
      return items;
    });
  const remove =
    (kind: Resource, name: string, request: Pick<ApiRequest, 'method' | 'body' | 'contentType'>): Chore['run'] =>
    (_, signal) =>
      untilWritten(name, () => client.write({ ...request, path: pathOf({ ...kind, namespace }, name), signal }));
  const recordsIn = (kind: Subject['kind'], resource: Resource, objects: RawObject[]): Chore[] =>
    objects.flatMap((raw) => {
      const { name, uid } = identify(raw);
      const keys = Object.values(RECORD_KEYS).filter((key) => raw.metadata?.annotations?.[key] !== undefined);
      const body = { metadata: { uid, annotations: Object.fromEntries(keys.map((key) => [key, null])) } };
      const run = remove(resource, name, { method: 'PATCH', contentType: 'application/merge-patch+json', body });
      return keys.length > 0 ? { kind, name, remove: keys.map((key) => `annotation ${key}`), run } : [];
    });
  try {
    const ours = { [CLUSTER_LABEL]: settings.clusterName };
    const [vms, vmis] = await Promise.all([list(VMS, ours), list(VMIS, ours)]);
    const chores = [...recordsIn('VirtualMachine', VMS, vms), ...recordsIn('VirtualMachineInstance', VMIS, vmis)];
    // Roles that never allowed the webhooks cannot list these, and have made none.
    const migrations = await list(MIGRATIONS, { [PURPOSE_LABEL]: true }).catch((error: unknown) => {
      if (chores.length > 0 || !hasCode(error, 403, 404)) throw error;
      return [];
    });
    for (const { name, uid, vmiName } of migrations.map(trimMigration)) {
      if (!vmis.some(({ metadata }) => metadata?.name === vmiName)) continue;
      const run = remove(MIGRATIONS, name, { method: 'DELETE', body: { preconditions: { uid } } });
      chores.push({ kind: 'VirtualMachineInstanceMigration', name, remove: ['all of it'], run });
    }
    return found({ chores });
  } catch (error) {
    return found({ unknown: [`cannot look for the records of placement and drains: ${messageOf(error)}`] });
  }
}
