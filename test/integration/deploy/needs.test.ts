import { expect } from 'chai';
import { parseArguments } from '../../../ccm/config/arguments.ts';
import { parseConfig } from '../../../ccm/config/load.ts';
import { tenantSettingsFrom } from '../../../ccm/config/settings.ts';
import { CONTROLLER_NAMES, CONTROLLERS, needsOf } from '../../../ccm/controllers/all.ts';
import { grantsOf } from '../../../hack/lab/chart.ts';
import type { Permission } from '../../../informers/api/access.ts';
import { permissionsFor } from '../../../providers/kubevirt/permissions.ts';
import { FLEET, needs, render, type Manifest } from './helm.ts';

const NAMESPACE = 'tenant-blue';
const EVERYTHING = {
  topology: { keepZone: 'prefer' },
  lifecycle: { outOfServiceAfter: '5m' },
  loadBalancer: { enableEPSController: true },
  maintenance: { action: 'drain', deleteVMIAfterDrain: true },
};

/** What the controllers say that they need, on each side. */
function declared(config: object, controllers: string) {
  const { flags } = parseArguments([`--controllers=${controllers}`], CONTROLLER_NAMES, () => undefined);
  const { cloud, permissions } = needsOf(tenantSettingsFrom(flags, parseConfig(JSON.stringify(config)).config));
  return { tenant: permissions, infra: permissionsFor(cloud, NAMESPACE) };
}

function missing(permissions: readonly Permission[], objects: Manifest[]) {
  const grants = grantsOf(objects, NAMESPACE);
  return permissions.flatMap(({ group, plural, subresource, namespace, name, verbs }) => {
    const resource = subresource ? `${plural}/${subresource}` : plural;
    const granted = grants
      .filter((grant) => grant.namespace === undefined || grant.namespace === namespace)
      .flatMap((grant) => ('rules' in grant ? grant.rules : []))
      .filter((rule) => rule.apiGroups!.includes(group) && rule.resources!.includes(resource))
      .filter((rule) => rule.resourceNames?.includes(name!) ?? true)
      .flatMap((rule) => rule.verbs);
    return verbs.filter((verb) => !granted.includes(verb)).map((verb) => `${verb} ${resource}`);
  });
}

describe('what the controllers declare that they need', () => {
  needs('helm');

  for (const [what, config, controllers] of [
    ['the defaults', {}, '*'],
    ['zones off', { instancesV2: { zoneAndRegionEnabled: false } }, '*'],
    ['host taints alone', { instancesV2: { zoneAndRegionEnabled: false }, host: { taints: ['gpu'] } }, '*'],
    ['everything', EVERYTHING, '*'],
    ...[...new Set(CONTROLLERS.map(({ aliases: [name] }) => name))].map(
      (name) => [`${name} alone`, EVERYTHING, name] as const,
    ),
  ] as const) {
    it(`is granted by the charts for ${what}`, async () => {
      const { tenant, infra } = declared(config, controllers);
      const values = { config, controllers: [controllers] };
      expect(infra).not.to.eql([]);
      expect(missing(infra, await render(values))).to.eql([]);
      expect(missing(tenant, await render({ ...values, tenantRBAC: { render: true } }))).to.eql([]);
      if (controllers !== '*') return;
      const profiles = { default: { namespaces: [NAMESPACE], config } };
      expect(missing(infra, await render({ profiles }, { chart: FLEET, namespace: 'fleet' }))).to.eql([]);
    });
  }
});
