import * as z from 'zod';
import { HOST_DRAIN_CONFIG } from '../controllers/host-drain/config.ts';
import { KEEP_ZONE_CONFIG } from '../controllers/keep-zone/config.ts';
import { LIFECYCLE_CONFIG } from '../controllers/lifecycle/config.ts';
import { MAINTENANCE_CONFIG } from '../controllers/maintenance/config.ts';
import { NODE_CONFIG, TOPOLOGY_CONFIG } from '../controllers/node/config.ts';
import { PLACEMENT_CONFIG } from '../controllers/placement/config.ts';
import { SERVICE_CONFIG } from '../controllers/service/config.ts';
import { namespace, section } from './values.ts';

export const configSchema = section({
  // The value is not quoted in the error: if it is a kubeconfig's content, it holds credentials.
  kubeconfig: z
    .string({ error: 'expected a path' })
    .refine((text) => /^(?!\s*\{).{0,1024}$/.test(text), 'expected a path, not the content of a kubeconfig')
    .prefault(''),
  namespace: namespace.prefault(''),
  ...NODE_CONFIG,
  topology: section({ ...TOPOLOGY_CONFIG, ...KEEP_ZONE_CONFIG }).prefault({}),
  ...LIFECYCLE_CONFIG,
  ...MAINTENANCE_CONFIG,
  ...PLACEMENT_CONFIG,
  ...HOST_DRAIN_CONFIG,
  ...SERVICE_CONFIG,
});

/** Durations are milliseconds; the two `creationPoll` values stay seconds. */
export type Config = z.output<typeof configSchema>;
