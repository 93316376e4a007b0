import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import { freePort, LOOPBACK, retryOnPortRace } from '../../../hack/lab/ports.ts';
import { eventually, until } from '../../../hack/lab/wait.ts';
import { useWorld } from '../../support/world.ts';
import { CHART, needs, one, render, rulesOf, type Manifest } from './helm.ts';

interface PodMonitor {
  spec: { podMetricsEndpoints: { relabelings: { targetLabel: string; replacement: string }[] }[] };
}

const JOB = 'tenant-blue/blue-kubevirt-ccm';

describe('a real Prometheus', () => {
  const programs = needs('helm', 'prometheus');
  const world = useWorld();

  /** Runs the release's rules, with its PodMonitor's relabelling, and gives a function that queries. */
  async function scrape(port: number, objects: Manifest[]) {
    const [{ relabelings }] = one<PodMonitor>(objects, 'PodMonitor').spec.podMetricsEndpoints;
    const job = {
      job_name: 'pods',
      static_configs: [{ targets: [`${LOOPBACK}:${port}`] }],
      relabel_configs: relabelings.map(({ targetLabel, ...rest }) => ({ target_label: targetLabel, ...rest })),
    };
    const config = {
      global: { scrape_interval: '1s', evaluation_interval: '1s' },
      rule_files: [world.file('rules.json', JSON.stringify(rulesOf(objects)))],
      scrape_configs: [job],
    };
    const file = world.file('prometheus.json', JSON.stringify(config));
    const url = await retryOnPortRace(async () => {
      const address = `${LOOPBACK}:${await freePort()}`;
      const args = [`--config.file=${file}`, `--storage.tsdb.path=${join(dirname(file), 'tsdb')}`];
      const server = world.spawn(programs.prometheus, [...args, `--web.listen-address=${address}`]);
      await server.until(() => server.stderr.includes('Server is ready'));
      return `http://${address}/api/v1/query`;
    });
    return async (query: string): Promise<Record<string, string>[]> => {
      const answer = await (await fetch(`${url}?${new URLSearchParams({ query })}`)).json();
      expect(answer.status, `${query}: ${answer.error}`).to.equal('success');
      return answer.data.result.map(({ metric }: { metric: object }) => metric);
    };
  }

  it('alerts on a stuck Node until its VMI arrives, and answers every query of the rules and the dashboard', async () => {
    const rules = { KubeVirtCCMNodeUninitialized: { threshold: 2 }, KubeVirtCCMTaintClearingSlow: { threshold: 1 } };
    const objects = await render({ alerts: { enabled: true, rules } });
    await world.hosts.add('host-a', { zone: 'a' });
    const ccm = await world.start({ config: { maintenance: { action: 'drain' } }, wait: 'leading' });
    const query = await scrape(await ccm.port(), objects);
    const active = async () => (await query('ALERTS')).map(({ alertname }) => alertname);
    await world.guests.join('w1');

    const firing = 'ALERTS{alertname="KubeVirtCCMNodeUninitialized",alertstate="firing"}';
    const alert = await until(async () => (await query(firing))[0], { interval: 200, timeout: 60_000 });
    expect(alert).to.include({ reason: 'VMINotFound', job: JOB, tenant_cluster: 'blue' });

    await world.sim.boot('w1', { host: 'host-a' });
    await eventually(async () => expect(await active()).to.eql(['KubeVirtCCMTaintClearingSlow']));

    // A misspelt metric is no error to Prometheus, only an empty answer.
    const dashboard = JSON.parse(readFileSync(join(CHART, 'dashboards/kubevirt-ccm.json'), 'utf8'));
    const queries: string[] = [
      ...dashboard.panels.flatMap(({ targets = [] }) => targets.map(({ expr }) => expr)),
      /^label_values\((\w+), job\)$/.exec(dashboard.templating.list[1].query)![1],
      ...rulesOf(objects).groups[0].rules.map(({ expr }) => /\w+\{.*?\}/.exec(expr)![0]),
    ];
    for (const text of queries) {
      const filled = text.replaceAll('$job', JOB).replaceAll('$__rate_interval', '1m');
      await eventually(async () => expect(await query(filled), text).not.to.eql([]));
    }
  });
});
