import { expect } from 'chai';
import type { Deployment, Rights } from '../../hack/lab/deployment.ts';
import type { StartOptions, World } from '../support/world.ts';

const FOLLOW = ['list', 'watch'];
const READ = ['get', ...FOLLOW];
const rule = (group: string, resources: string[], verbs: string[]) => ({ apiGroups: [group], resources, verbs });

/**
 * The least that any of the usual roles gives. On the infra cluster that is HyperShift's, to which upstream and CAPK add
 * Pods and `get` on hosts, and Cozystack slices too. On the tenant it is Kubernetes' example for a cloud controller, with
 * the Lease and the Services' status that every provider adds: it has no `get` on Services.
 */
function narrowRights(namespace: string, slices = false): Rights {
  const onSlices = (verbs: string[]) => (slices ? [rule('discovery.k8s.io', ['endpointslices'], verbs)] : []);
  const infra = [
    rule('kubevirt.io', ['virtualmachines'], READ),
    rule('kubevirt.io', ['virtualmachineinstances'], [...READ, 'update']),
    rule('', ['services'], ['*']),
    ...onSlices(['*']),
  ];
  const tenant = [
    rule('', ['events'], ['create', 'patch', 'update']),
    rule('', ['nodes'], ['*']),
    rule('', ['nodes/status', 'services/status'], ['patch']),
    rule('', ['services'], [...FOLLOW, 'patch', 'update']),
    rule('coordination.k8s.io', ['leases'], ['get', 'create', 'update']),
    ...onSlices(FOLLOW),
  ];
  return { infra: [{ namespace, rules: infra }], tenant: [{ rules: tenant }] };
}

/** Gives a `start` that runs under those roles. Each test then also fails if a request about Services, Nodes or VMs was forbidden. */
export function useNarrowRoles(world: World) {
  const started: Deployment[] = [];
  afterEach('nothing was forbidden', () => {
    const requests = started.splice(0).flatMap(({ users }) => [...users.infra.requests(), ...users.tenant.requests()]);
    const forbidden = requests.filter(
      ({ status, resource }) => status === 403 && /^(services|endpoints|nodes|virtualmachine|events)/.test(resource),
    );
    expect(forbidden.map(({ verb, uri }) => `${verb} ${uri}`)).to.eql([]);
  });

  return async ({ config = {}, ...options }: StartOptions = {}) => {
    const slices = (config.loadBalancer as { enableEPSController?: boolean } | undefined)?.enableEPSController;
    const ccm = await world.start({
      config: { instancesV2: { zoneAndRegionEnabled: false }, ...config },
      rights: narrowRights(world.namespace, slices),
      ...options,
    });
    started.push(ccm.deployment);
    return ccm;
  };
}
