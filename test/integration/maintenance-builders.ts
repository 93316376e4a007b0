import { expect } from 'chai';
import { conditionOf, hasTaint } from '../../hack/lab/guests.ts';
import type { V1Node } from '../../hack/lab/objects.ts';
import { eventually } from '../../hack/lab/wait.ts';
import type { World } from '../support/world.ts';

export const MAINTENANCE_TAINT = 'ccm.kubevirt.io/host-maintenance';
export const UNTOUCHED = { reason: undefined, tainted: false, cordoned: false };
export const cordonedFor = (reason: string) => ({ reason, tainted: true, cordoned: true });

export const maintenanceOf = (node: V1Node) => ({
  reason: conditionOf(node, 'HostMaintenance')?.reason,
  tainted: hasTaint(node, MAINTENANCE_TAINT),
  cordoned: node.spec?.unschedulable ?? false,
});

/** Waits for a Node to show this much of its host's maintenance. */
export function shows(world: World, name: string, state: Partial<ReturnType<typeof maintenanceOf>>) {
  return eventually(async () => {
    const node = await world.node(name);
    expect(maintenanceOf(node), name).to.include(state);
    return node;
  });
}
