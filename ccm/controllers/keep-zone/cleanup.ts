import { messageOf } from '../../../informers/api/errors.ts';
import { within } from '../../commands/deadline.ts';
import type { CommandContext } from '../../commands/context.ts';
import { found, type Chore, type Found } from '../../commands/cleanup/chore.ts';
import { untilWritten } from '../../commands/cleanup/retry.ts';

/** The affinities of `topology.keepZone`. Only VMs with this cluster's label are ever written. */
export async function findOnVms(context: CommandContext): Promise<Found> {
  const { keptZones } = context.tenant.cloud;
  const choreFor = ({ name, zone }: { name: string; zone: string }): Chore => ({
    kind: 'VirtualMachine',
    name,
    remove: [`affinity for zone ${zone}`],
    run: (_, signal) => untilWritten(name, () => keptZones.write(name, undefined, signal)),
  });
  try {
    return found({ chores: (await within(context, (signal) => keptZones.list(signal))).map(choreFor) });
  } catch (error) {
    return found({ unknown: [`cannot list VMs on the infra cluster: ${messageOf(error)}`] });
  }
}
