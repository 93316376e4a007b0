import type { Interface } from './types.ts';

// The shapes that a VMI's status.interfaces takes.

const addressed = (ips: string[]): Interface => (ips.length > 0 ? { ipAddress: ips[0], ipAddresses: ips } : {});

/** A network's device with these addresses. Leave out a family, or all, for a partial report. */
export function named(ips: string[], name = 'default'): Interface[] {
  return [{ name, interfaceName: 'eth0', infoSource: 'domain, guest-agent', ...addressed(ips) }];
}

/** An alias has its device's MAC, so it can take the device's place in the report. */
export function aliased(vip: string, name = 'default'): Interface[] {
  return named([vip], name).map((entry) => ({ ...entry, interfaceName: 'eth0:1' }));
}

/** Only the guest's side of a masquerade, which is the same in every guest. */
export function masqueradeOnly(ips = ['10.0.2.2'], name = 'default'): Interface[] {
  return named(ips, name);
}

/** A device that only the guest agent knows, such as one of the tenant's network plugin. */
function guestOnly(interfaceName: string, ips: string[]): Interface[] {
  return [{ interfaceName, infoSource: 'guest-agent', ...addressed(ips) }];
}

/** SR-IOV: the network's entry has no address, and a nameless one has. */
export function nameless(ips: string[], name = 'default'): Interface[] {
  return [{ name, infoSource: 'domain, multus-status' }, ...guestOnly('eth0', ips)];
}
