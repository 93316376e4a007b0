import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { QUEUED, WAIT_REASONS } from '../../../ccm/controllers/node/reasons.ts';
import { CHART, kinds, matchSnapshot, MONITORING, needs, one, render, ROOT, rulesOf } from './helm.ts';

const runbook = readFileSync(join(ROOT, 'docs/runbook.md'), 'utf8');
const alerts = async (values: object = {}) =>
  rulesOf(await render({ alerts: { enabled: true, ...values } })).groups[0].rules;

describe('the alerts', () => {
  needs('helm');

  it('render as in the snapshots, with the same rules for both operators', async () => {
    const values = { alerts: { enabled: true, labels: { release: 'monitoring' } } };
    const [prometheus, victoria] = await Promise.all([
      render(values),
      render({ alerts: { ...values.alerts, operator: 'victoriametrics' } }),
    ]);
    expect(one(victoria, 'VMRule').spec).to.eql(rulesOf(prometheus));
    const objects = [one(prometheus, 'PodMonitor'), one(prometheus, 'PrometheusRule'), one(victoria, 'VMPodScrape')];
    matchSnapshot('alerts', objects);
  });

  it('take their thresholds, zero included, and their labels from values', async () => {
    const rules = await alerts({
      ruleLabels: { team: 'platform' },
      rules: { KubeVirtCCMDown: { enabled: false }, KubeVirtCCMTaintClearingSlow: { threshold: 0, for: '1m' } },
    });
    expect(rules.map(({ alert }) => alert)).not.to.include('KubeVirtCCMDown');
    const slow = rules.find(({ alert }) => alert === 'KubeVirtCCMTaintClearingSlow')!;
    expect(slow.expr).to.match(/ > 0$/);
    expect(slow).to.nested.include({ for: '1m', 'labels.team': 'platform' });
  });

  it('each link to a section of the runbook', async () => {
    const sections = runbook.match(/(?<=^## ).*/gm);
    const { rules } = rulesOf(await render({ alerts: { runbookURL: 'runbook' } }, { chart: MONITORING })).groups[0];
    expect(rules.map(({ alert }) => alert)).to.have.members(sections!);
    for (const { alert, annotations } of [...rules, ...(await alerts({ runbookURL: 'runbook' }))]) {
      expect(annotations).to.include({ runbook_url: `runbook#${alert.toLowerCase()}` });
    }
  });

  it('name no reason that the runbook does not explain', () => {
    const explained = (alert: string) =>
      runbook
        .split(`## ${alert}\n`)[1]
        .split('\n## ')[0]
        .match(/(?<=^\| `)[A-Z]\w+(?=` +\|)/gm);
    expect(explained('KubeVirtCCMNodeUninitialized')).to.have.members([...Object.keys(WAIT_REASONS), QUEUED]);
    const { rules } = JSON.parse(readFileSync(join(MONITORING, 'values.schema.json'), 'utf8')).properties.alerts
      .properties;
    const states = rules.properties.KubeVirtCCMTenantUnserved.properties.ignoreReasons.items.enum;
    expect(explained('KubeVirtCCMTenantUnserved')).to.have.members(states);
  });

  it('can be left to the monitoring chart, while the scrape stays', async () => {
    const [own, bare] = await Promise.all(
      [false, true].map((scrapeOnly) => render({ alerts: { enabled: true, scrapeOnly } })),
    );
    expect(kinds(bare)).not.to.include('PrometheusRule');
    expect(one(bare, 'PodMonitor')).to.eql(one(own, 'PodMonitor'));
  });

  it('come with the dashboard on request', async () => {
    const objects = await render({ dashboard: { enabled: true } });
    expect(objects.find(({ metadata }) => metadata.labels?.grafana_dashboard === '1')?.data).to.eql({
      'kubevirt-ccm.json': readFileSync(join(CHART, 'dashboards/kubevirt-ccm.json'), 'utf8'),
    });
  });
});
