// What Cluster API's KubeVirt provider does for an evicted VMI whose strategy is External.
import type { Api } from '../api.ts';
import { ignoring } from '../client.ts';
import { holds } from '../kubevirt/status.ts';
import type { VMI } from '../kubevirt/types.ts';
import { evictionStrategyOf } from './evacuation.ts';
import { hasFinished, type Machine } from './machine.ts';

const SUBMITTED = 'capk.cluster.x-k8s.io/migration-submitted';
const EVICTION_INTERVAL = 250;

/** Cordons the Node, for good, and asks its Pods to go. Gives whether they all have. */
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

/** One try for each eviction. Gives whether the VMI may still leave that way. */
async function migrate(machine: Machine, vmi: VMI): Promise<boolean> {
  const { state, namespace, name, migrations } = machine;
  if (!migrations.every(hasFinished)) return true;
  const last = migrations.at(-1);
  if (last?.status?.phase === 'Failed' && last.metadata?.annotations?.[SUBMITTED] === vmi.metadata?.uid) return false;
  const metadata = { generateName: `${name}-capk-`, annotations: { [SUBMITTED]: vmi.metadata?.uid ?? '' } };
  await state.migrations.create(namespace, { metadata, spec: { vmiName: name } });
  const mark = { metadata: { annotations: { [SUBMITTED]: 'true' } } };
  await state.infra.kubevirtMachines(namespace).patch(name, mark).catch(ignoring(404));
  return true;
}

export async function playCapk(machine: Machine): Promise<void> {
  const { state, vmi, pool, guest } = machine;
  const version = pool?.capk ?? state.settings.capk;
  if (version === 'none' || !vmi?.status?.evacuationNodeName || vmi.metadata?.deletionTimestamp) return;
  if (evictionStrategyOf(vmi, state.settings) !== 'External') return;
  if (version === 'new' && holds(vmi, 'LiveMigratable') && (await migrate(machine, vmi))) return;
  if (guest?.pool.tenant && !machine.waited(state.settings.durations.capkDrain, 'capk deadline', vmi)) {
    if (!machine.waited(EVICTION_INTERVAL, 'capk pause')) return;
    machine.resetWait('capk pause');
    if (!(await drain(guest.pool.tenant, guest.node))) return;
  }
  await state.vmis.delete(vmi);
}
