import {
  cidrs,
  duration,
  flag,
  keyPatterns,
  labelValue,
  listOf,
  oneOf,
  section,
  textThat,
} from '../../config/values.ts';

export const NODE_CONFIG = {
  instancesV2: section({
    enabled: flag.prefault('true'),
    zoneAndRegionEnabled: flag.prefault('true'),
  }).prefault({}),
  nodes: section({
    otherProviderIDs: listOf(
      textThat('the start of a providerID, such as installer://', (text) => /^\S+$/.test(text)).meta({ minLength: 1 }),
    ).prefault([]),
  }).prefault({}),
  addresses: section({
    interfaces: listOf(textThat('the name of an interface', (text) => text !== '').meta({ minLength: 1 })).prefault([]),
    excludeCIDRs: cidrs.prefault([]),
  }).prefault({}),
  host: section({
    labels: keyPatterns.prefault([]),
    taints: keyPatterns.prefault([]),
    exposeName: flag.prefault('false'),
  }).prefault({}),
};

/** Under `topology`. */
export const TOPOLOGY_CONFIG = {
  onMigration: oneOf('follow', 'report').prefault('follow'),
  backfill: flag.prefault('true'),
  waitFor: duration.prefault('30s'),
  defaultRegion: labelValue.prefault(''),
};
