// What Cluster API's KubeVirt provider does for an evicted VMI whose strategy is External.
import type { Api } from '../api.ts';
import { ignoring } from '../client.ts';
import { hostnameOf } from '../kubevirt/definition.ts';
import { holds } from '../kubevirt/status.ts';
import type { VMI } from '../kubevirt/types.ts';
import { evictionStrategyOf } from './evacuation.ts';
import type { Machine } from './machine.ts';

const SUBMITTED = 'capk.cluster.x-k8s.io/migration-submitted';
const EVICTION_INTERVAL = 250;

/** Cordons the Node and asks its Pods to go. Gives whether they all have. */
async function drain(tenant: Api, node: string): Promise<boolean> {
  if (!(await tenant.nodes.patch(node, { spec: { unschedulable: true } }).catch(ignoring(404)))) return true;
  const pods = (await tenant.pods().list({ fieldSelector: `spec.nodeName=${node}` })).filter(
    ({ metadata }) => !metadata?.ownerReferences?.some(({ kind }) => kind === 'DaemonSet'),
  );
  for (const { metadata: { name = '', namespace } = {} } of pods) {
    const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } };
    await tenant.request('POST', `${tenant.pods(namespace).path}/${name}/eviction`, eviction).catch(ignoring(404, 429));
  }
  return pods.length === 0;
}

/**
 * One try for each eviction. Gives whether the VMI may still leave that way. CAPK reads only the VMI's record, so an
 * earlier failure counts, and a target that never finds room does not.
 */
async function migrate(machine: Machine, vmi: VMI): Promise<boolean> {
  const { state, namespace, name, capk } = machine;
  const last = vmi.status?.migrationState;
  if (last?.failed) return false;
  if (last && !last.completed)
    return !machine.waited(state.settings.durations.capkDrain, `capk ${last.migrationUid ?? ''}`);
  if (capk.submitted) return true;
  const migration = { metadata: { generateName: `${name}-migration-` }, spec: { vmiName: name } };
  if (!(await state.migrations.create(namespace, migration).catch(ignoring(400, 422)))) return false;
  capk.submitted = true;
  const mark = { metadata: { annotations: { [SUBMITTED]: 'true' } } };
  await state.infra.kubevirtMachines(namespace).patch(name, mark).catch(ignoring(404));
  return true;
}

/** The newer CAPK opens a Node that it cordoned as soon as there is a new VMI, before that has booted. */
async function finish({ capk, pool, wishes }: Machine, vmi: VMI): Promise<void> {
  capk.submitted = false;
  if (!capk.cordoned) return;
  const node = (wishes.node ? wishes.node.name : undefined) ?? hostnameOf(vmi);
  await pool?.tenant?.nodes.patch(node, { spec: { unschedulable: null } }).catch(ignoring(404));
  capk.cordoned = false;
}

export async function playCapk(machine: Machine): Promise<void> {
  const { state, vmi, pool, guest, capk } = machine;
  const version = pool?.capk ?? state.settings.capk;
  if (version === 'none' || !vmi || vmi.metadata?.deletionTimestamp) return;
  if (!vmi.status?.evacuationNodeName) return finish(machine, vmi);
  if (evictionStrategyOf(vmi, state.settings) !== 'External') return;
  if (version === 'new' && holds(vmi, 'LiveMigratable') && (await migrate(machine, vmi))) return;
  if (guest?.pool.tenant && !machine.waited(state.settings.durations.capkDrain, 'capk deadline', vmi)) {
    if (!machine.waited(EVICTION_INTERVAL, 'capk pause')) return;
    machine.resetWait('capk pause');
    capk.cordoned = version === 'new';
    if (!(await drain(guest.pool.tenant, guest.node))) return;
  }
  await state.vmis.delete(vmi);
}
