import { expect } from 'chai';
import { parseArguments } from '../../../../ccm/config/arguments.ts';
import { fleetSettingsFrom } from '../../../../ccm/config/fleet-settings.ts';
import { parseFleetConfig } from '../../../../ccm/config/fleet.ts';
import { settingsFrom } from '../../../../ccm/config/settings.ts';
import { CONTROLLER_NAMES, controllersOn } from '../../../../ccm/controllers/all.ts';

const POD = { KUBERNETES_SERVICE_HOST: 'infra' };
const invoke = (...args: string[]) => parseArguments(args, CONTROLLER_NAMES, () => undefined)!;
const fleetWith = (...args: string[]) => fleetSettingsFrom(invoke('fleet', '--fleet-config=/dev/null', ...args), POD);
const { profiles } = parseFleetConfig(
  'profiles: {replace: , beside: {mode: beside, config: {loadBalancer: {selectorless: true, enableEPSController: true}}}}',
);
const tenantOf = (profile: string, ...args: string[]) =>
  fleetWith(...args).forTenant(profiles.get(profile)!, { namespace: 'a', name: 'blue' });

describe("the fleet's flags", () => {
  it('apply to each tenant, whose Lease is slower unless they say otherwise', () => {
    expect(tenantOf('replace', '--infra-api-qps=5', '--leader-elect-retry-period=1s')).to.deep.nested.include({
      clusterName: 'blue',
      'infraRate.qps': 5,
      'election.name': 'cloud-controller-manager',
      'election.leaseDuration': 30_000,
      'election.retryPeriod': 1000,
    });
  });

  it('leave Services and the Lease to the Go controller in the mode beside', () => {
    const settings = tenantOf('beside', '--controllers=*,service');
    expect(controllersOn(settings).map(({ name }) => name))
      .to.include('node')
      .and.not.include('service')
      .and.not.include('endpointslice');
    expect(settings.election.name).to.equal('kubevirt-ccm');
  });

  it("take either kubeconfig flag for the infra cluster's", () => {
    for (const flag of ['--kubeconfig=k', '--infra-kubeconfig=k'])
      expect(fleetWith(flag).infra).to.deep.include({ paths: ['k'] });
    expect(() => fleetWith('--kubeconfig=a', '--infra-kubeconfig=b')).to.throw('fleet takes one kubeconfig');
  });

  it('are refused where they make no sense, with what to do instead', () => {
    expect(() => fleetWith('-n', 'a', '--cluster-name=b')).to.throw(
      /no --cluster-name: .*\n.*no --namespace: list namespaces/,
    );
    expect(() => fleetWith('--cluster-selector=a b')).to.throw('--cluster-selector: expected a label selector');
    expect(() => fleetSettingsFrom(invoke('fleet'), {})).to.throw(/--fleet-config is required.*\nno credentials/);
    expect(() => settingsFrom(invoke('--fleet-config=f'), POD)).to.throw('--fleet-config is for the command fleet');
  });
});
