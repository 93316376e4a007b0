import type { Permission } from '../../informers/api/access.ts';
import { ENDPOINT_SLICES, SERVICES } from '../service-api.ts';
import { HOSTS } from './instances/hosts.ts';
import { VMIS, VMS } from './instances/vmi.ts';
import type { KubeVirtSettings } from './settings.ts';

const READ = ['get', 'list', 'watch'];
const MANAGE = [...READ, 'create', 'patch', 'delete'];

/** The chart's infra roles grant the same; `doctor`, run under them in a test, keeps the two in step. */
export function permissionsFor(needs: KubeVirtSettings['needs'], namespace: string): Permission[] {
  const vmis = { ...VMIS, namespace };
  const vms = { ...VMS, namespace };
  const services = { ...SERVICES, namespace };
  const optional = 'changes to hosts are seen within a minute, not at once';
  return [
    needs.instances && { ...vmis, verbs: needs.restarts ? [...READ, 'delete'] : READ },
    (needs.machines || needs.restarts) && { ...vms, verbs: needs.machines ? READ : ['get'] },
    needs.hosts && { ...HOSTS, verbs: ['get'] },
    needs.hosts && { ...HOSTS, verbs: ['list', 'watch'], optional },
    (needs.loadBalancers || needs.endpoints) && {
      ...services,
      verbs: needs.loadBalancers ? MANAGE : ['list', 'watch'],
    },
    needs.endpoints && { ...ENDPOINT_SLICES, namespace, verbs: MANAGE },
  ].filter((permission) => typeof permission === 'object');
}
