import { messageOf } from '../../../informers/api/errors.ts';
import type { Leftover } from '../../../providers/kubevirt/kept-zones/kept-zones.ts';
import { CLUSTER_LABEL } from '../../../providers/names.ts';
import { found, type Chore, type Found, type Kept } from '../../commands/cleanup/chore.ts';
import { untilWritten } from '../../commands/cleanup/retry.ts';
import type { CommandContext } from '../../commands/context.ts';
import { within } from '../../commands/deadline.ts';

/** The affinities of `topology.keepZone`. Only VMs with this cluster's label are ever written. */
export async function findOnVms(context: CommandContext): Promise<Found> {
  const { keptZones } = context.tenant.cloud;
  const marksOn = ({ zone }: Leftover): string =>
    zone === undefined ? 'our ownership of its preferred affinity' : `affinity for zone ${zone}`;
  const choreFor = (vm: Leftover): Chore => ({
    kind: 'VirtualMachine',
    name: vm.name,
    remove: [marksOn(vm)],
    run: (_, signal) => untilWritten(vm.name, () => keptZones.write(vm.name, undefined, signal)),
  });
  const keptOn = (vm: Leftover): Kept => ({
    kind: 'VirtualMachine',
    name: vm.name,
    why: `${marksOn(vm)}: the VM has no label ${CLUSTER_LABEL}; if it is this cluster's, label it and run this again`,
  });
  try {
    const vms = await within(context, (signal) => keptZones.list(signal));
    return found({
      chores: vms.filter(({ ours }) => ours).map(choreFor),
      kept: vms.filter(({ ours }) => !ours).map(keptOn),
    });
  } catch (error) {
    return found({ unknown: [`cannot list VMs on the infra cluster: ${messageOf(error)}`] });
  }
}
