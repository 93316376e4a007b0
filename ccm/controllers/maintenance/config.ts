import { isLabelKey, OWN_PREFIX } from '../../../providers/names.ts';
import { flag, KEY_PATTERN, listOf, oneOf, section, textThat } from '../../config/values.ts';

/** Kubernetes' controllers own these, and would remove ours or have theirs removed. */
const RESERVED_TAINTS = /^node\.(cloudprovider\.)?kubernetes\.io[/]/;

export const MAINTENANCE_CONFIG = {
  maintenance: section({
    action: oneOf('none', 'report', 'taint', 'cordon', 'drain').prefault('none'),
    triggers: listOf(oneOf('eviction', 'cordon')).prefault(['eviction', 'cordon']),
    taintKey: textThat(
      "a taint key that is not one of Kubernetes' own",
      (key) => isLabelKey(key) && !RESERVED_TAINTS.test(key),
    )
      .meta({ pattern: `^${KEY_PATTERN}$`, not: { pattern: RESERVED_TAINTS.source } })
      .prefault(`${OWN_PREFIX}host-maintenance`),
    deleteVMIAfterDrain: flag.prefault('false'),
  }).prefault({}),
};
