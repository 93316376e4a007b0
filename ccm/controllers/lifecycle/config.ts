import { duration, section } from '../../config/values.ts';

export const LIFECYCLE_CONFIG = {
  lifecycle: section({
    deletionGracePeriod: duration.prefault('10s'),
    outOfServiceAfter: duration.prefault('0s'),
  }).prefault({}),
};
