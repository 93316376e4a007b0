// What a host's kubelet does to launcher Pods, and what the control plane does for a host that has none.
import { hasTaint } from '../guests.ts';
import { OUT_OF_SERVICE } from '../hosts.ts';
import { bindingOf } from '../kubevirt/definition.ts';
import { addressed, inPhase, MIGRATION_UID } from '../kubevirt/launcher.ts';
import type { V1Pod } from '../objects.ts';
import { isReady } from '../pods.ts';
import { hasFinished, type Machine } from './machine.ts';

/** A bridged guest keeps its address, so it migrates only on a network that gives the target the same one. */
function addressOf(machine: Machine, pod: V1Pod): string {
  const { vmi, launcher, state, pool } = machine;
  const kept = pod.metadata?.labels?.[MIGRATION_UID] && vmi && bindingOf(vmi) === 'bridge';
  return (kept ? launcher?.status?.podIP : undefined) ?? state.nextIP(pool?.podNetwork);
}

async function runOnLostHost({ state }: Machine, pod: V1Pod, name: string): Promise<void> {
  const host = state.hosts.get(name) ?? (await state.infra.nodes.find(name));
  if (state.isUp(host)) return;
  if (!host || hasTaint(host, OUT_OF_SERVICE)) await state.pods.delete(pod, 0);
  else if (isReady(pod)) await state.pods.patchStatus(pod, inPhase('Running', false));
}

async function run(machine: Machine, pod: V1Pod): Promise<unknown> {
  const { pods, settings } = machine.state;
  const { podStart, shutdown } = settings.durations;
  const { uid, deletionTimestamp } = pod.metadata ?? {};
  if (hasFinished(pod)) return deletionTimestamp && pods.delete(pod, 0);
  if (machine.crashed.has(uid)) return pods.patchStatus(pod, inPhase('Failed'));
  if (deletionTimestamp) {
    const holdsGuest = machine.running && machine.launcher?.metadata?.uid === uid;
    if (holdsGuest && !machine.waited(shutdown, 'shutdown', pod)) return undefined;
    return pods.patchStatus(pod, inPhase('Succeeded'));
  }
  if (pod.status?.phase === 'Running') return isReady(pod) || pods.patchStatus(pod, inPhase('Running'));
  if (!machine.waited(podStart, 'start', pod)) return undefined;
  return pods.patchStatus(pod, { ...inPhase('Running'), ...addressed([addressOf(machine, pod)]) });
}

export async function runLaunchers(machine: Machine): Promise<void> {
  const { state } = machine;
  for (const pod of machine.allPods) {
    const host = pod.spec?.nodeName;
    if (host === undefined) continue;
    await (state.isUp(state.hosts.get(host)) ? run(machine, pod) : runOnLostHost(machine, pod, host));
  }
}
