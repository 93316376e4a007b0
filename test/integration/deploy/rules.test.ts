import { expect } from 'chai';
import { Sandbox } from '../../../hack/lab/sandbox.ts';
import { eventually } from '../../../hack/lab/wait.ts';
import { asShared, casesIn, labelsOf, valuesOf, type Case } from './cases.ts';
import { dashboardQueries } from './dashboards.ts';
import { MONITORING, needs, one, render, rulesOf, type RuleGroups } from './helm.ts';
import { remoteWrite } from './remote-write.ts';
import { query, startVictoria } from './storages.ts';

const own = casesIn('alerts');
/** KubeVirtCCMDown is the one alert that the shared rules must find in another way. */
const common = own.filter((test) => !JSON.stringify(test).includes('KubeVirtCCMDown'));
/** As OpenShift's monitoring of user workloads rewrites the rules in a namespace. */
function confined(rules: RuleGroups, namespace: string): RuleGroups {
  const copy = structuredClone(rules);
  const selector =
    /\b(kubevirt_ccm_\w+|kube_deployment_created|leader_election_master_status|up)\b(?![(|])(\{)?|\{(?=__name__)/g;
  for (const rule of copy.groups[0].rules)
    rule.expr = rule.expr.replace(
      selector,
      (_, name = '', brace) => `${name}{namespace="${namespace}"${name && !brace ? '}' : ','}`,
    );
  return copy;
}
const minutes = (duration: string) => (duration === '0s' ? 0 : Number(/^(\d+)m$/.exec(duration)![1]));

describe('the rules', () => {
  needs('helm');
  let suites: Record<string, [RuleGroups, Case[]]>;
  let sandbox: Sandbox;

  before(async () => {
    sandbox = new Sandbox();
    const ignoring = { alerts: { rules: { KubeVirtCCMTenantUnserved: { ignoreReasons: ['NoVMs'] } } } };
    const [release, cozystack, monitoring, openShift] = await Promise.all([
      render({ alerts: { enabled: true } }, { namespace: 't' }),
      render({ alerts: { enabled: true } }, { namespace: 't', platform: 'cozystack' }),
      render(ignoring, { chart: MONITORING }),
      render(
        { alerts: { namespaces: ['t'] } },
        { chart: MONITORING, args: ['--api-versions=security.openshift.io/v1'] },
      ),
    ]);
    // The common cases expect blue's alerts alone.
    const blues = structuredClone(rulesOf(monitoring));
    const onOpenShift = confined(rulesOf(openShift), one(openShift, 'PrometheusRule').metadata.namespace!);
    for (const rule of [blues, onOpenShift].flatMap(({ groups }) => groups[0].rules)) {
      rule.expr = `(${rule.expr}) unless on (tenant_cluster) label_replace(vector(1), "tenant_cluster", "red", "x", "")`;
    }
    suites = {
      release: [rulesOf(release), own],
      cozystack: [one<{ spec: RuleGroups }>(cozystack, 'VMRule').spec, casesIn('cozystack-alerts')],
      releases: [blues, common.map((test) => asShared(test, (cluster) => `t/${cluster}`))],
      fleet: [blues, common.map((test) => asShared(test, () => 't/fleet'))],
      openShift: [onOpenShift, common.map((test) => asShared(test, () => 't/fleet'))],
      shared: [rulesOf(monitoring), casesIn('shared-alerts')],
    };
  });
  after(() => sandbox.close());

  const TITLES = Object.entries({
    release: 'of one release',
    cozystack: 'of a release on Cozystack',
    releases: 'of one release, as shared rules over many releases',
    fleet: 'of one release, as shared rules over a fleet',
    shared: 'of the shared rules alone',
  });

  it('each have a case that fires and one that does not', () => {
    for (const names of [['release'], ['shared', 'fleet']]) {
      const checks = names.flatMap((name) => suites[name][1]).flatMap((test) => test.alert_rule_test ?? []);
      for (const { alert } of suites[names[0]][0].groups[0].rules) {
        const outcomes = checks.filter(({ alertname }) => alertname === alert).map((check) => !!check.exp_alerts);
        expect(outcomes, alert).to.include.members([true, false]);
      }
    }
  });

  describe('under promtool', () => {
    const programs = needs('promtool');

    it('have dashboards that show no count while no controller reports', async () => {
      const queries = dashboardQueries({ job: 'j', namespace: 't', cluster: 'blue' });
      const tests = [{ interval: '1m', promql_expr_test: queries.map((expr) => ({ expr, eval_time: '1m' })) }];
      const cases = sandbox.write('silence.json', JSON.stringify({ tests }));
      const { code, stdout, stderr } = await sandbox.spawn(programs.promtool, ['test', 'rules', cases]).outcome();
      expect(code, stdout + stderr).to.equal(0);
    });

    for (const [name, title] of [...TITLES, ['openShift', 'of a fleet, confined to its namespace as on OpenShift']]) {
      it(`pass the cases ${title}`, async () => {
        const [rules, tests] = suites[name];
        const file = sandbox.write(`${name}.json`, JSON.stringify(rules));
        const cases = sandbox.write(`${name}.cases.json`, JSON.stringify({ rule_files: [file], tests }));
        const { code, stdout, stderr } = await sandbox.spawn(programs.promtool, ['test', 'rules', cases]).outcome();
        expect(code, stdout + stderr).to.equal(0);
      });
    }
  });

  // Its query language differs from Prometheus' in corners, and Debian's build has no tool for such cases.
  describe('in VictoriaMetrics', () => {
    const programs = needs('victoria-metrics');
    const start = (Math.floor(Date.now() / 3_600_000) - 24) * 3600;
    let url: string;

    before(async () => {
      url = await startVictoria(sandbox, programs['victoria-metrics']);
    });

    /** Stores a case's series, which the label `id` keeps apart from those of the others. */
    async function store(id: string, { input_series = [], interval }: Case) {
      if (input_series.length === 0) return;
      const series = input_series.map(({ series, values }) => ({
        labels: { ...labelsOf(series), id },
        samples: valuesOf(values).flatMap((value, index) => {
          const milliseconds = (start + index * minutes(interval) * 60) * 1000;
          const isTime = typeof value === 'number' && series.includes('timestamp_seconds');
          return value === undefined ? [] : { milliseconds, value: isTime ? value + start : value };
        }),
      }));
      const response = await fetch(`${url}/api/v1/write`, { method: 'POST', body: remoteWrite(series) });
      expect(response.status, await response.text()).to.equal(204);
      await eventually(async () => {
        await (await fetch(`${url}/internal/force_flush`)).text();
        expect(await query(url, `count_over_time({id="${id}"}[2d]) keep_metric_names`)).to.have.length(series.length);
      });
    }

    /** As vmalert decides: the series that the expression has given at every evaluation for `for`. */
    async function firing(id: string, rule: RuleGroups['groups'][0]['rules'][0], minute: number) {
      const answers = [];
      for (let past = 0; past <= minutes(rule.for); past++) {
        if (past > minute) return [];
        const time = String(start + (minute - past) * 60);
        answers.push(await query(url, rule.expr, { time, step: '60', extra_label: `id=${id}` }));
      }
      const steady = answers.reduce((a, b) => a.filter((labels) => JSON.stringify(b).includes(JSON.stringify(labels))));
      return steady.map((labels) => ({ ...labels, ...rule.labels }));
    }

    for (const [name, title] of TITLES) {
      it(`pass the cases ${title}`, async () => {
        const [{ groups }, tests] = suites[name];
        await Promise.all(tests.map((test, index) => store(`${name}${index}`, test)));
        for (const [index, test] of tests.entries()) {
          for (const { alertname, eval_time, exp_alerts = [] } of test.alert_rule_test ?? []) {
            const rule = groups[0].rules.find(({ alert }) => alert === alertname)!;
            const found = await firing(`${name}${index}`, rule, minutes(eval_time));
            expect(found, `${test.name}: ${alertname} at ${eval_time}`).to.have.deep.members(
              exp_alerts.map(({ exp_labels }) => exp_labels),
            );
          }
        }
      });
    }
  });
});
