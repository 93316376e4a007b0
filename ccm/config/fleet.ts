import { distance } from 'fastest-levenshtein';
import * as z from 'zod';
import { isLabelValue } from '../../providers/names.ts';
import { parseConfigText, readConfigFile } from './document.ts';
import { interpret, isMap, within } from './load.ts';
import { profileSchema, type Profile } from './profile.ts';
import { UsageError } from './usage-error.ts';
import { section } from './values.ts';

/** By name: the value of a Cluster's profile label. */
export type Profiles = ReadonlyMap<string, Profile>;

export interface FleetConfig {
  profiles: Profiles;
  /** Keys that we do not know. As in the cloud config, they are no error. */
  warnings: string[];
}

const MOST_PROFILES = 100;
const fileSchema = section({ profiles: z.unknown().optional() });

function profileFrom(name: string, document: unknown): { value: Profile; warnings: string[] } {
  if (name === '' || !isLabelValue(name)) {
    throw new UsageError('its name must be a label value: at most 63 letters, digits, "-", "_" and "."');
  }
  const read = interpret(profileSchema, document ?? {});
  // Going on without it would open the profile to every namespace.
  const slip = Object.keys(document ?? {}).find((key) =>
    [1, 2].includes(distance(key.trim().toLowerCase(), 'namespaces')),
  );
  if (slip !== undefined) throw new UsageError(`unknown key "${slip}"; write "namespaces"`);
  return read;
}

/** Throws one error that lists every wrong value. A file with no profiles has one, `default`. */
export function parseFleetConfig(text: string): FleetConfig {
  const { value, warnings } = interpret(fileSchema, parseConfigText(text));
  const written = value.profiles ?? {};
  if (!isMap(written)) throw new UsageError('profiles: expected a map from names to profiles');
  const entries = Object.entries(written);
  if (entries.length > MOST_PROFILES) throw new UsageError(`profiles: the limit is ${MOST_PROFILES}`);
  if (entries.length === 0) {
    // Serving every namespace with the defaults is not what a misspelt or misplaced `profiles` asks for.
    if (warnings.length > 0) throw new UsageError('has no profiles', ...warnings);
    entries.push(['default', {}]);
  }

  const profiles = new Map<string, Profile>();
  const faults: string[] = [];
  for (const [name, document] of entries) {
    const place = `profile "${name.slice(0, 100)}"`;
    try {
      const read = within(place, () => profileFrom(name, document));
      profiles.set(name, read.value);
      warnings.push(...read.warnings.map((warning) => `${place}: ${warning}`));
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      faults.push(error.message);
    }
  }
  if (faults.length > 0) throw new UsageError(...faults);
  return { profiles, warnings };
}

export function loadFleetConfig(path: string): FleetConfig {
  return within(`fleet config ${path}`, () => parseFleetConfig(readConfigFile(path)));
}
