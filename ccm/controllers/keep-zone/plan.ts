import { isDeepStrictEqual } from 'node:util';
import type { Host } from '../../../providers/instances.ts';
import type { ZonePreference } from '../../../providers/kubevirt/kept-zones/affinity.ts';
import type { KeptMachine } from '../../../providers/kubevirt/kept-zones/kept-zones.ts';
import { ZONE } from '../../scheduling/topology.ts';

export const keptZoneOf = ({ recorded, preference }: KeptMachine): string | undefined => recorded ?? preference?.zone;

/** A host's zone, under the label that it has it by. */
export function zoneOfHost({ labels }: Host): ZonePreference | undefined {
  return ZONE.flatMap((key) => (labels[key] ? [{ key, zone: labels[key] }] : []))[0];
}

/**
 * The preference that a machine on this host should have. `isMissed` says whether the tenant may still need the machine
 * in a zone that it has left. So a tenant can hold its VM to a zone that the VM was in, and can name no other.
 */
export function wantedPreference(
  machine: KeptMachine,
  host: Host,
  isMissed: (zone: string) => boolean,
): ZonePreference | undefined {
  const [here, kept] = [zoneOfHost(host), keptZoneOf(machine)];
  if (!kept || kept === here?.zone || !isMissed(kept)) return here;
  const key = ZONE.find((each) => each === machine.preference?.key) ?? here?.key ?? ZONE[0];
  return { key, zone: kept };
}

export const isAsWanted = (
  { recorded, preference, holdsTerms }: KeptMachine,
  wanted: ZonePreference | undefined,
): boolean => recorded === wanted?.zone && isDeepStrictEqual(preference, wanted) && !holdsTerms;
