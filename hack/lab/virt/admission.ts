// virt-api's validating webhooks for evictions and migrations.
import { isDeepStrictEqual } from 'node:util';
import type { Cluster } from '../cluster.ts';
import { DOMAIN } from '../kubevirt/launcher.ts';
import { holds } from '../kubevirt/status.ts';
import type { VMIMigration } from '../kubevirt/types.ts';
import type { V1DeleteOptions } from '../objects.ts';
import { Webhook, type Admission, type Refusal } from '../webhook.ts';
import { evictionStrategyOf } from './evacuation.ts';
import { hasFinished } from './machine.ts';
import type { State } from './state.ts';

const invalid = (message: string): Refusal => ({ code: 422, message });

/** A refusal is also how an evacuation starts. Deschedulers read the words of that one, so they are KubeVirt's. */
async function reviewEviction({ infra, settings }: State, request: Admission): Promise<string | undefined> {
  const { namespace, object } = request;
  const pod = await infra.pods(namespace).find(request.name);
  const name = pod?.metadata?.annotations?.[DOMAIN];
  if (!pod || !name || pod.metadata?.labels?.['kubevirt.io'] !== 'virt-launcher' || hasFinished(pod)) return undefined;
  const vmi = await infra.vmis(namespace).find(name);
  if (!vmi) return `The VMI ${name} does not exist`;
  const [strategy, migratable] = [evictionStrategyOf(vmi, settings), holds(vmi, 'LiveMigratable')];
  if (strategy === 'None' || (strategy === 'LiveMigrateIfPossible' && !migratable)) return undefined;
  if (strategy === 'LiveMigrate' && !migratable) return `The VMI ${name} must migrate, and is not live-migratable`;
  const triggered = `Eviction triggered evacuation of VMI "${namespace}/${name}"`;
  if (vmi.status?.evacuationNodeName) return `Evacuation in progress: ${triggered}`;
  if (vmi.status?.nodeName !== pod.spec?.nodeName) return 'The Pod is the target of a migration';
  const dryRun = request.dryRun || (object as { deleteOptions?: V1DeleteOptions }).deleteOptions?.dryRun?.length;
  if (!dryRun) await infra.vmis(namespace).patch(name, { status: { evacuationNodeName: pod.spec?.nodeName } });
  return triggered;
}

async function reviewMigration({ infra }: State, request: Admission): Promise<Refusal | undefined> {
  const { namespace, oldObject, userInfo } = request;
  const { spec } = request.object as VMIMigration;
  if (oldObject) {
    return isDeepStrictEqual(spec, (oldObject as VMIMigration).spec) ? undefined : invalid('The spec cannot change');
  }
  // The simulator writes as the admin.
  if (spec.priority && userInfo.username !== 'admin') return invalid('Only KubeVirt may set a priority');
  const vmi = spec.vmiName ? await infra.vmis(namespace).find(spec.vmiName) : undefined;
  if (!vmi) return `the VMI "${namespace}/${spec.vmiName}" does not exist`;
  if (hasFinished(vmi)) return `The VMI ${spec.vmiName} has ended`;
  const obstacle = vmi.status?.conditions?.find(({ type, status }) => type === 'LiveMigratable' && status === 'False');
  if (obstacle) return `Cannot migrate VMI, Reason: ${obstacle.reason ?? ''}`;
  const others = await infra.migrations(namespace).list();
  const active = others.some((other) => other.spec.vmiName === spec.vmiName && !hasFinished(other));
  return active ? `in-flight migration detected for the VMI ${spec.vmiName}` : undefined;
}

export function startAdmission(infra: Cluster, state: State): Promise<Webhook[]> {
  const evictions = new Webhook(infra, {
    name: 'virt-launcher-eviction-interceptor.kubevirt.io',
    resources: ['pods/eviction'],
    operations: ['CREATE'],
    decide: async (request) => {
      const message = await reviewEviction(state, request);
      return message === undefined ? undefined : { code: 429, message };
    },
  });
  const migrations = new Webhook(infra, {
    name: 'migration-create-validator.kubevirt.io',
    group: 'kubevirt.io',
    resources: ['virtualmachineinstancemigrations'],
    operations: ['CREATE', 'UPDATE'],
    decide: (request) => reviewMigration(state, request),
  });
  return Promise.all([evictions.start(), migrations.start()]);
}
