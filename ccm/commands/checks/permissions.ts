import { mayI, type Permission } from '../../../informers/api/access.ts';
import type { Api } from '../../../informers/api/api.ts';
import { ENDPOINT_SLICES, SERVICES } from '../../../providers/service-api.ts';
import { PODS } from '../../controllers/maintenance/drain.ts';
import { NODES } from '../../controllers/node/nodes.ts';
import { leasesIn } from '../../runtime/lease.ts';
import type { Settings } from '../../config/settings.ts';
import { fail, ok, warn, type Finding } from './finding.ts';

const FOLLOW = ['list', 'watch'];
const EDIT = ['get', ...FOLLOW, 'patch'];

/** The chart's tenant roles grant the same; `doctor`, run under them in a test, keeps the two in step. */
export function tenantPermissions({ features, config, election }: Settings): Permission[] {
  const { node, lifecycle, maintenance, services, endpoints } = features;
  const writesNodes = node || lifecycle || maintenance;
  const drains = maintenance && config.maintenance.action === 'drain';
  const lease = election && { ...leasesIn(election.namespace), name: election.name };
  return [
    (writesNodes || endpoints) && { ...NODES, verbs: writesNodes ? EDIT : FOLLOW },
    lifecycle && { ...NODES, verbs: ['delete'] },
    (node || maintenance) && { ...NODES, subresource: 'status', verbs: ['patch'] },
    (writesNodes || services) && {
      group: '',
      version: 'v1',
      plural: 'events',
      verbs: ['create', 'patch'],
      optional: 'Events are only logged',
    },
    lease && { ...lease, verbs: ['get', 'update'] },
    lease && { ...lease, name: undefined, verbs: ['create'] },
    lease && { ...lease, verbs: FOLLOW, optional: 'a standby polls the Lease, and takes over a little later' },
    (services || endpoints) && { ...SERVICES, verbs: services ? EDIT : FOLLOW },
    services && { ...SERVICES, subresource: 'status', verbs: ['patch'] },
    endpoints && { ...ENDPOINT_SLICES, verbs: FOLLOW },
    drains && { ...PODS, verbs: FOLLOW },
    drains && { ...PODS, subresource: 'eviction', verbs: ['create'] },
  ].filter((permission) => typeof permission === 'object');
}

export async function checkPermissions(api: Api, permissions: Permission[], signal: AbortSignal): Promise<Finding[]> {
  const check = `${api.name}-permissions`;
  const results = await Promise.all(
    permissions.map(async ({ verbs, optional, ...target }) => {
      const allowed = await Promise.all(verbs.map((verb) => mayI(api, { ...target, verb }, signal)));
      const denied = verbs.filter((_, index) => !allowed[index]).join(', ');
      if (!denied) return [];
      const { group, plural, subresource, namespace } = target;
      const resource = `${plural}${group && `.${group}`}${subresource ? `/${subresource}` : ''}`;
      const message = `may not ${denied} ${resource}${namespace ? ` in namespace ${namespace}` : ''}`;
      const fix = `Grant it in a ${namespace ? 'Role' : 'ClusterRole'} on the ${api.name} cluster; the chart renders one.`;
      return [optional ? warn(check, `${message}, so ${optional}`, fix) : fail(check, message, fix)];
    }),
  );
  const findings = results.flat();
  const count = permissions.flatMap(({ verbs }) => verbs).length;
  return findings.length > 0 ? findings : [ok(check, `these credentials have all ${count} that the config needs`)];
}
