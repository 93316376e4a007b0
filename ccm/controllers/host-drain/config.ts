import type * as z from 'zod';
import { duration, flag, integer, oneOf, section } from '../../config/values.ts';

export const HOST_DRAIN_CONFIG = {
  hostDrain: section({
    protect: flag.prefault('true'),
    maxUnavailable: integer(1, 5000).prefault('1'),
    maxWait: duration.prefault('1h'),
    external: oneOf('stops', 'migrates').prefault('stops'),
  }).prefault({}),
};

export type HostDrainConfig = z.output<typeof HOST_DRAIN_CONFIG.hostDrain>;
