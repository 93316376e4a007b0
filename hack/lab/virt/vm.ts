// A VM's controller: it keeps a VMI for a VM that should run, and none for any other.
import { isDeepStrictEqual } from 'node:util';
import { defineVMI, VM_FINALIZER } from '../kubevirt/definition.ts';
import { constraintsOf, hasEnded, isMigrating, needsRestart, statusOfVM } from '../kubevirt/status.ts';
import type { VM, VMI } from '../kubevirt/types.ts';
import type { Machine } from './machine.ts';

const strategyOf = ({ spec }: VM): string => spec.runStrategy ?? (spec.running ? 'Always' : 'Halted');

/** Under the other run strategies a VM gets one VMI, and keeps it when it has ended. */
async function start(machine: Machine, vm: VM): Promise<void> {
  const { vmis, settings } = machine.state;
  const again = machine.started !== undefined;
  if (strategyOf(vm) === 'Halted' || strategyOf(vm) === 'Manual' || (again && strategyOf(vm) === 'Once')) return;
  if (again && !machine.waited(settings.durations.restart, 'restart')) return;
  await vmis.create(machine.namespace, defineVMI(vm, settings));
  machine.started = vm.spec.template.spec ?? {};
  machine.resetWait('restart');
}

function isUnwanted(vm: VM, vmi: VMI): boolean {
  const strategy = strategyOf(vm);
  if (vm.metadata?.deletionTimestamp || strategy === 'Halted') return true;
  return strategy === 'Always' ? hasEnded(vmi) : strategy === 'RerunOnFailure' && vmi.status?.phase === 'Failed';
}

async function report(machine: Machine, vm: VM): Promise<void> {
  const { state, vmi, started } = machine;
  const active = vmi !== undefined && !hasEnded(vmi) && !vmi.metadata?.deletionTimestamp;
  const restartRequired = active && started !== undefined && needsRestart(vm, started, state.settings);
  const wanted = constraintsOf(vm.spec.template.spec);
  const live = active && state.settings.rolloutStrategy === 'LiveUpdate' && !restartRequired && !isMigrating(vmi);
  if (live && !isDeepStrictEqual(wanted, constraintsOf(vmi.spec))) {
    await state.infra.vmis(machine.namespace).update(machine.name, (now) => (now.spec = { ...now.spec, ...wanted }));
  }
  const status = statusOfVM(vm, vmi, restartRequired);
  if (!isDeepStrictEqual({ ...vm.status, ...status }, vm.status)) await state.vms.patchStatus(vm, status);
}

export async function runVM(machine: Machine): Promise<void> {
  const { state, vm, vmi } = machine;
  if (!vm) return;
  const going = vm.metadata?.deletionTimestamp !== undefined;
  if (going && !vmi) return state.vms.setFinalizer(vm, VM_FINALIZER, false);
  await state.vms.setFinalizer(vm, VM_FINALIZER, true);
  if (!vmi) await start(machine, vm);
  else if (isUnwanted(vm, vmi)) await state.vmis.delete(vmi);
  await report(machine, vm);
}
