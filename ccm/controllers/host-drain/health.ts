import type { TenantContext } from '../../state/context.ts';
import type { HealthSource } from '../health/health.ts';
import { tenantHolds } from './holds.ts';
import { overrideFor, waitInWords } from './notices.ts';

/** A drain that waits is a risk to the tenant, since at the deadline the VM goes whatever it breaks. */
export function holdHealth({ cloud, use }: TenantContext): HealthSource {
  const holds = use(tenantHolds);
  return {
    changes: holds.changes,
    problems: () =>
      holds.waiting.map(({ name, hold }) => ({
        health: 'AtRisk',
        reason: 'EvictionHeld',
        subject: `hold ${name}`,
        message: `${name}: the drain of ${hold.host} is ${waitInWords(hold)}`.replace(/\.$/, ''),
        fix: `Mend what is awaited, or let the VM go now: ${overrideFor(cloud.vms.namespace, name, hold.host)}`,
      })),
  };
}
