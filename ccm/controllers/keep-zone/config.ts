import { oneOf } from '../../config/values.ts';

/** Under `topology`. */
export const KEEP_ZONE_CONFIG = { keepZone: oneOf('never', 'prefer').prefault('never') };
