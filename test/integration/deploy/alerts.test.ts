import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { parse } from 'yaml';
import { QUEUED, WAIT_REASONS } from '../../../ccm/controllers/node/reasons.ts';
import { Sandbox } from '../../../hack/lab/sandbox.ts';
import { CHART, matchSnapshot, needs, one, render, ROOT, rulesOf } from './helm.ts';

const cases = readFileSync(new URL('alerts.cases.yaml', import.meta.url), 'utf8');
const runbook = readFileSync(join(ROOT, 'docs/runbook.md'), 'utf8');
const alerts = async (values: object = {}) =>
  rulesOf(await render({ alerts: { enabled: true, ...values } })).groups[0].rules;

describe('the alerts', () => {
  needs('helm');

  it('render as in the snapshots, with the same rules for both operators', async () => {
    const values = { alerts: { enabled: true, labels: { release: 'monitoring' } } };
    const [prometheus, victoria] = await Promise.all([render(values), render(values, { platform: 'cozystack' })]);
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
    const rules = await alerts({ runbookURL: 'runbook' });
    expect(rules.map(({ alert }) => alert)).to.have.members(sections!);
    for (const { alert, annotations } of rules) {
      expect(annotations).to.include({ runbook_url: `runbook#${alert.toLowerCase()}` });
    }
  });

  it('name no wait reason that the runbook does not explain', () => {
    expect(runbook.match(/(?<=^\| `)[A-Z]\w+(?=` +\|)/gm)).to.have.members([...Object.keys(WAIT_REASONS), QUEUED]);
  });

  it('each have a case that fires and one that does not', async () => {
    const checks: { alertname: string; exp_alerts?: object }[] = parse(cases).tests.flatMap(
      (test: Record<string, unknown>) => test.alert_rule_test ?? [],
    );
    for (const { alert } of await alerts()) {
      const outcomes = checks.filter(({ alertname }) => alertname === alert).map((check) => 'exp_alerts' in check);
      expect(outcomes, alert).to.include.members([true, false]);
    }
  });

  it('come with the dashboard on request', async () => {
    const objects = await render({ dashboard: { enabled: true } });
    expect(objects.find(({ metadata }) => metadata.labels?.grafana_dashboard === '1')?.data).to.eql({
      'kubevirt-ccm.json': readFileSync(join(CHART, 'dashboards/kubevirt-ccm.json'), 'utf8'),
    });
  });

  describe('under promtool', () => {
    const programs = needs('promtool');

    it('pass their cases', async () => {
      const rules = rulesOf(await render({ alerts: { enabled: true } }, { namespace: 't' }));
      const sandbox = new Sandbox();
      try {
        const file = sandbox.write('rules.json', JSON.stringify(rules));
        await sandbox.spawn(programs.promtool, ['check', 'rules', file]).output();
        await sandbox.spawn(programs.promtool, ['test', 'rules', sandbox.write('cases.yaml', cases)]).output();
      } finally {
        await sandbox.close();
      }
    });
  });
});
