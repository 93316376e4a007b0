import { expect } from 'chai';
import { Sandbox } from '../../../hack/lab/sandbox.ts';
import { eventually } from '../../../hack/lab/wait.ts';
import { useWorld } from '../../support/world.ts';
import { dashboardQueries, OF_WEBHOOKS, WITH_PANELS } from './dashboards.ts';
import { MONITORING, needs, render, rulesOf } from './helm.ts';
import { alertsOf, query, scrapeConfig, startPrometheus, startVictoria, startVmalert } from './storages.ts';

const JOB = 'tenant-blue/blue-kubevirt-ccm';

describe('a real controller, scraped by Prometheus and by VictoriaMetrics', () => {
  const programs = needs('helm', 'prometheus', 'victoria-metrics', 'vmalert');
  const world = useWorld();

  it("sets off its own and the shared alerts for a stuck Node, and answers the rules' and dashboards' queries", async () => {
    const rules = { KubeVirtCCMNodeUninitialized: { threshold: 2 }, KubeVirtCCMTaintClearingSlow: { threshold: 1 } };
    const [release, forVictoria, monitoring] = await Promise.all([
      render({ alerts: { enabled: true, rules } }),
      render({ alerts: { enabled: true, operator: 'victoriametrics' } }),
      render({ alerts: { rules, ruleLabels: { shared: 'yes' } } }, { chart: MONITORING }),
    ]);
    const both = { groups: [release, monitoring].flatMap((objects) => rulesOf(objects).groups) };
    await world.hosts.add('host-a', { zone: 'a' });
    const ccm = await world.start({ config: { ...WITH_PANELS, maintenance: { action: 'drain' } }, wait: 'leading' });
    const port = await ccm.port();
    const sandbox = new Sandbox();
    world.defer(() => sandbox.close());
    const [prometheus, victoria] = await Promise.all([
      startPrometheus(sandbox, programs.prometheus, [scrapeConfig(release, 'PodMonitor', port)], both),
      startVictoria(sandbox, programs['victoria-metrics'], [scrapeConfig(forVictoria, 'VMPodScrape', port)]),
    ]);
    const evaluators = [prometheus, await startVmalert(sandbox, programs.vmalert, victoria, both)];
    const active = async (url: string, alertname: string) => {
      const alerts = await alertsOf(url);
      expect(
        alerts.map(({ labels, state }) => `${labels.alertname} ${labels.shared ?? 'no'} ${state}`),
      ).to.have.members([`${alertname} yes firing`, `${alertname} no firing`]);
      return alerts;
    };

    await world.guests.join('w1');
    for (const url of evaluators) {
      const alerts = await eventually(() => active(url, 'KubeVirtCCMNodeUninitialized'), { timeout: 60_000 });
      for (const { labels, annotations } of alerts) {
        expect(labels).to.include({
          reason: 'VMINotFound',
          namespace: 'tenant-blue',
          job: JOB,
          tenant_cluster: 'blue',
        });
        expect(annotations.description).to.match(/for \d.*s\. The reason is VMINotFound\.$/);
      }
    }

    await world.sim.boot('w1', { host: 'host-a' });
    for (const url of evaluators) {
      await eventually(() => active(url, 'KubeVirtCCMTaintClearingSlow'), { timeout: 60_000 });
    }

    await world.hosts.setReady('host-a', false);
    // A misspelt metric is no error, only an empty answer.
    const queries = [
      ...dashboardQueries({ job: JOB, namespace: 'tenant-blue', cluster: 'blue' }),
      ...rulesOf(release).groups[0].rules.map(({ expr }) => /\w*\{.*?\}/.exec(expr)![0]),
    ];
    for (const text of queries) {
      await query(victoria, text);
      const answered = async () =>
        (await query(prometheus, text)).length > 0 || OF_WEBHOOKS.test(text) || text.includes('kubevirt_ccm_fleet_');
      await eventually(answered, { what: `an answer to ${text}` });
    }
  });
});
