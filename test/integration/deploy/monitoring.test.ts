import { execFileSync } from 'node:child_process';
import { expect } from 'chai';
import { FAILS_OPEN } from '../../../ccm/admission/rotation.ts';
import { ADMISSION_DURATION } from '../../../ccm/admission/server.ts';
import { FLEET_METRICS } from '../../../ccm/fleet/metrics.ts';
import { TENANT_METRICS } from '../../../ccm/tenant/tenant.ts';
import { useWorld } from '../../support/world.ts';
import { kinds, matchSnapshot, MONITORING, needs, one, refusal, render, rulesOf } from './helm.ts';
import { apply } from './install.ts';

const release = { chart: MONITORING, name: 'kubevirt-ccm-monitoring', namespace: 'monitoring' };

describe('the monitoring chart', () => {
  const programs = needs('helm');

  it('passes a strict lint', () => {
    execFileSync(programs.helm, ['lint', '--strict', MONITORING], { stdio: 'pipe' });
  });

  it('renders the snapshot with no values, and the same rules for VictoriaMetrics', async () => {
    const objects = await render({}, release);
    matchSnapshot('monitoring', [one(objects, 'PrometheusRule')]);
    const victoria = await render({ alerts: { operator: 'victoriametrics' }, dashboards: { enabled: false } }, release);
    expect(kinds(victoria)).to.eql(['VMRule']);
    expect(victoria[0].spec).to.eql(rulesOf(objects));
  });

  it("has both dashboards, for Grafana's sidecar or for its operator", async () => {
    const alerts = { enabled: false };
    const settings = { instanceSelector: { matchLabels: { dashboards: 'grafana' } }, folder: 'KubeVirt' };
    const texts = (await render({ alerts }, release)).flatMap(({ data }) => Object.values(data!));
    expect(texts.map((text) => JSON.parse(text).uid)).to.eql(['kubevirt-ccm-overview', 'kubevirt-ccm']);
    const objects = await render({ alerts, dashboards: { kind: 'GrafanaDashboard', ...settings } }, release);
    expect(kinds(objects)).to.eql(['GrafanaDashboard', 'GrafanaDashboard']);
    expect(objects.map(({ spec }) => spec)).to.eql(
      texts.map((json) => ({ ...settings, allowCrossNamespaceImport: false, json })),
    );
  });

  it('puts its rules where the controllers run, and on OpenShift insists on knowing where that is', async () => {
    const onOpenShift = { ...release, args: ['--api-versions=security.openshift.io/v1'] };
    const objects = await render(
      { alerts: { namespaces: ['fleet', 'blue'] }, dashboards: { enabled: false } },
      onOpenShift,
    );
    expect(objects.map(({ metadata }) => metadata.namespace)).to.eql(['fleet', 'blue']);
    expect(await refusal({}, onOpenShift)).to.contain('alerts.namespaces');
  });

  it('shows every metric of the controllers on a panel or in an alert', async () => {
    const shown = JSON.stringify(await render({}, release));
    const names = [ADMISSION_DURATION, FAILS_OPEN, ...TENANT_METRICS, ...Object.values(FLEET_METRICS)].map(
      ({ name }) => name,
    );
    // Readiness says that.
    expect(names.filter((name) => !shown.includes(name))).to.eql(['kubevirt_ccm_informer_synced']);
  });

  for (const [what, alerts, message] of [
    ['an alert label that would hide the tenant', { ruleLabels: { tenant_namespace: 'a' } }, 'tenant_namespace'],
    ['a misspelt reason', { rules: { KubeVirtCCMTenantUnserved: { ignoreReasons: ['NoVM'] } } }, 'ignoreReasons'],
    ['no time within which to miss a controller', { rules: { KubeVirtCCMDown: { seenWithin: '' } } }, 'seenWithin'],
  ] as const) {
    it(`refuses ${what}`, async () => expect(await refusal({ alerts }, release)).to.contain(message));
  }

  describe('on a real API server', () => {
    const world = useWorld();

    it('has its dashboards accepted', async () => {
      const { namespace } = world;
      await apply(world, world.infra, await render({ alerts: { enabled: false } }, { ...release, namespace }));
      const found = await world.infra.of('v1', 'ConfigMap', namespace).list({ labelSelector: 'grafana_dashboard=1' });
      expect(found).to.have.length(2);
    });
  });
});
