import type { Permission } from '../../informers/api/access.ts';
import { MACHINES } from '../cluster-api.ts';
import type { CloudNeeds } from '../needs.ts';
import { ENDPOINT_SLICES, PODS, SERVICES } from '../service-api.ts';
import { HOSTS } from './instances/hosts.ts';
import { VMIS, VMS } from './instances/vmi.ts';
import { MIGRATIONS } from './migration.ts';

const READ = ['get', 'list', 'watch'];
const MANAGE = [...READ, 'create', 'patch', 'delete'];

/** The charts' infra roles are generated from these. */
export function permissionsFor(needs: CloudNeeds, namespace: string): Permission[] {
  const vmis = { ...VMIS, namespace };
  const vms = { ...VMS, namespace };
  const services = { ...SERVICES, namespace };
  const optional = 'changes to hosts are seen within a minute, not at once';
  return [
    needs.instances && { ...vmis, verbs: needs.restarts ? [...READ, 'delete'] : READ },
    needs.instances && {
      ...PODS,
      namespace,
      verbs: ['list', 'watch'],
      optional: "launcher Pods cannot vouch for a guest's address, or show that it still runs",
    },
    (needs.machines || needs.restarts) && { ...vms, verbs: needs.machines ? READ : ['get'] },
    needs.keepsZones && { ...vms, verbs: ['patch'] },
    (needs.hosts === true || needs.downtimes) && { ...HOSTS, verbs: ['get'] },
    needs.hosts && { ...HOSTS, verbs: ['list', 'watch'], optional },
    ...(needs.steers
      ? [
          { ...vms, verbs: ['patch'] },
          { ...vmis, verbs: ['patch'] },
          { ...MIGRATIONS, namespace, verbs: MANAGE },
          { ...MACHINES, namespace, verbs: ['list', 'watch'], optional: 'pools and failure domains are not known' },
          {
            group: '',
            version: 'v1',
            plural: 'events',
            namespace,
            verbs: ['create', 'patch'],
            optional: 'Events on VMIs are only logged',
          },
        ]
      : []),
    needs.readLoadBalancers && {
      ...services,
      verbs: needs.loadBalancers ? MANAGE : ['list', 'watch'],
    },
    needs.endpoints && { ...ENDPOINT_SLICES, namespace, verbs: MANAGE },
  ].filter((permission) => typeof permission === 'object');
}
