// A VMI's life, as virt-controller and virt-handler write it.
import { migratability, VM_FINALIZER, VMI_FINALIZER } from '../kubevirt/definition.ts';
import { EPHEMERAL, NODE_NAME } from '../kubevirt/launcher.ts';
import { interfacesOf } from '../kubevirt/startup.ts';
import { dateEviction, hasEnded, notReady, ready, setCondition } from '../kubevirt/status.ts';
import type { Condition, VMI } from '../kubevirt/types.ts';
import type { V1Pod } from '../objects.ts';
import { isReady } from '../pods.ts';
import { bootPod, provisioningPod } from './launcher.ts';
import { hasFinished, type Machine } from './machine.ts';

/** A guest that is not on the pod network has an address of its own. */
export function interfacesIn(machine: Machine, vmi: VMI, pod: V1Pod): object {
  const onPodNetwork = vmi.spec?.networks?.some((network) => network.pod) ?? true;
  const own = (): object => vmi.status?.interfaces ?? interfacesOf(vmi, [machine.state.nextIP('10.9')]);
  return onPodNetwork ? interfacesOf(vmi, [pod.status?.podIP ?? '']) : own();
}

function readinessOf(vmi: VMI, pod: V1Pod | undefined): Condition {
  if (!pod) return notReady('PodNotExists');
  if (pod.metadata?.deletionTimestamp || hasFinished(pod)) return notReady('PodTerminating');
  if (vmi.status?.phase !== 'Running') return notReady('GuestNotRunning');
  return isReady(pod) ? ready() : notReady();
}

async function launch(machine: Machine, vmi: VMI): Promise<void> {
  const { state, namespace, wishes } = machine;
  const first = machine.pods.find(({ metadata }) => metadata?.annotations?.[EPHEMERAL]);
  if (first?.status?.phase === 'Running') {
    wishes.ephemeralProvisioning = false;
    await state.pods.delete(first);
  }
  if (first) return;
  const provisioning = wishes.ephemeralProvisioning;
  await state.pods.create(namespace, (provisioning ? provisioningPod : bootPod)(vmi, wishes.host));
  if (!provisioning) wishes.host = undefined;
}

/** The patch that takes the VMI to its next phase, if it is due. */
function nextPhase(machine: Machine, vmi: VMI, pod: V1Pod | undefined): { metadata?: object; status: object } | false {
  const { phase } = vmi.status ?? {};
  if (phase === undefined) return { status: { phase: 'Pending' } };
  if (phase === 'Pending') {
    return vmi.metadata?.deletionTimestamp
      ? { status: { phase: 'Failed' } }
      : !!pod && { status: { phase: 'Scheduling' } };
  }
  if (!pod || hasFinished(pod)) {
    return { status: { phase: phase === 'Running' && pod?.status?.phase === 'Succeeded' ? 'Succeeded' : 'Failed' } };
  }
  if (phase === 'Running' || !isReady(pod)) return false;
  const nodeName = pod.spec?.nodeName;
  if (phase === 'Scheduled') return { status: { phase: 'Running', interfaces: interfacesIn(machine, vmi, pod) } };
  return { metadata: { labels: { [NODE_NAME]: nodeName } }, status: { phase: 'Scheduled', nodeName } };
}

async function report(machine: Machine, vmi: VMI): Promise<void> {
  const pod = machine.launcher;
  const step = !hasEnded(vmi) && nextPhase(machine, vmi, pod);
  const next: VMI = { ...vmi, status: { ...vmi.status, ...(step && step.status) } };
  if (step && next.status?.phase === 'Running') setCondition(next, migratability(vmi));
  const [was, is] = [vmi.status?.conditions?.find(({ type }) => type === 'Ready'), readinessOf(vmi, pod)];
  const changed = was?.status !== is.status || was.reason !== is.reason;
  if (changed) setCondition(next, is);
  if (!dateEviction(next) && !step && !changed) return;
  const metadata = { ...(step && step.metadata), resourceVersion: vmi.metadata?.resourceVersion };
  await machine.state.vmis.patch(vmi, { metadata, status: next.status });
}

export async function runVMI(machine: Machine): Promise<void> {
  const { state, vmi, pods, allPods } = machine;
  const going = vmi?.metadata?.deletionTimestamp !== undefined;
  for (const pod of allPods) if (going || !pods.includes(pod)) await state.pods.delete(pod);
  if (!vmi) return;
  if (hasEnded(vmi) && going && machine.pods.length === 0) {
    const finalizer = [VMI_FINALIZER, VM_FINALIZER].find((each) => vmi.metadata?.finalizers?.includes(each));
    if (finalizer) await state.vmis.setFinalizer(vmi, finalizer, false);
    return;
  }
  if (!going && !vmi.metadata?.finalizers?.includes(VMI_FINALIZER)) {
    if (vmi.status?.phase === undefined) return state.vmis.setFinalizer(vmi, VMI_FINALIZER, true);
  }
  if (vmi.status?.phase === 'Pending' && !going && !machine.launcher) await launch(machine, vmi);
  await report(machine, vmi);
  const [{ launcher }, host] = [machine, vmi.status?.nodeName];
  if (launcher && host !== undefined && launcher.metadata?.labels?.[NODE_NAME] !== host) {
    await state.pods.patch(launcher, { metadata: { labels: { [NODE_NAME]: host } } });
  }
}
