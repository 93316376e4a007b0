// What a tenant sees of a guest: its Node registers, falls silent, and reports again after a boot.
import { Guests } from '../guests.ts';
import { setUnreachable } from '../hosts.ts';
import { hostnameOf } from '../kubevirt/definition.ts';
import type { Machine } from './machine.ts';

async function fallSilent(machine: Machine): Promise<void> {
  const { guest, state } = machine;
  if (!guest?.pool.tenant || !machine.waited(state.settings.durations.nodeLost, `lose ${guest.vmi ?? ''}`)) return;
  const guests = new Guests(guest.pool.tenant);
  await guests.ageHeartbeat(guest.node);
  await guests.setReady(guest.node, false);
  await setUnreachable(guest.pool.tenant, guest.node, true);
  machine.guest = undefined;
}

export async function runGuest(machine: Machine): Promise<void> {
  const { vmi, pool, running, state, wishes } = machine;
  if (running && machine.guest?.vmi === vmi?.metadata?.uid) return;
  await fallSilent(machine);
  if (!running || !vmi || !pool?.tenant || wishes.node === false) return;
  if (!machine.waited(state.settings.durations.guestBoot, 'boot', vmi)) return;
  const { name = hostnameOf(vmi), ...spec } = { ...pool.node, ...wishes.node };
  const guests = new Guests(pool.tenant);
  if (await pool.tenant.nodes.find(name)) {
    await guests.boot(name);
    await setUnreachable(pool.tenant, name, false);
  } else await guests.join(name, { systemUUID: vmi.spec?.domain?.firmware?.uuid, ...spec });
  machine.guest = { vmi: vmi.metadata?.uid, node: name, pool };
}
