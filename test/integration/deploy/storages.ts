import { join } from 'node:path';
import { expect } from 'chai';
import { freePort, LOOPBACK, retryOnPortRace } from '../../../hack/lab/ports.ts';
import type { Sandbox } from '../../../hack/lab/sandbox.ts';
import type { Labels } from './cases.ts';
import { one, type Manifest } from './helm.ts';

type Relabeling = { targetLabel: string; replacement: string };

interface Scrape {
  spec: { podMetricsEndpoints: { relabelings?: Relabeling[]; relabelConfigs?: Relabeling[] }[] };
}

/** What an operator makes of a release's PodMonitor or VMPodScrape, for one Pod. */
export function scrapeConfig(objects: Manifest[], kind: string, port: number) {
  const scrape = one<Scrape & Manifest>(objects, kind);
  const [endpoint] = scrape.spec.podMetricsEndpoints;
  const relabelings = kind === 'PodMonitor' ? endpoint.relabelings! : endpoint.relabelConfigs!;
  return {
    job_name: 'pods',
    scrape_interval: '1s',
    static_configs: [{ targets: [`${LOOPBACK}:${port}`], labels: { namespace: scrape.metadata.namespace } }],
    relabel_configs: relabelings.map(({ targetLabel, ...rest }) => ({ target_label: targetLabel, ...rest })),
  };
}

/** Starts Prometheus or one of VictoriaMetrics' programs, and gives its URL once it is ready. */
function serve(sandbox: Sandbox, program: string, args: (address: string) => string[], ready: string) {
  return retryOnPortRace(async () => {
    const address = `${LOOPBACK}:${await freePort()}`;
    const server = sandbox.spawn(program, args(address));
    const answers = () =>
      fetch(`http://${address}${ready}`).then(
        ({ ok }) => ok,
        () => false,
      );
    await server.until(answers, { timeout: 90_000, interval: 100 });
    return `http://${address}`;
  });
}

export function startPrometheus(sandbox: Sandbox, program: string, scrapes: object[], rules: object) {
  const config = {
    global: { evaluation_interval: '1s' },
    rule_files: [sandbox.write('rules.json', JSON.stringify(rules))],
    scrape_configs: scrapes,
  };
  const args = [
    `--config.file=${sandbox.write('prometheus.json', JSON.stringify(config))}`,
    `--storage.tsdb.path=${join(sandbox.dir, 'tsdb')}`,
  ];
  return serve(sandbox, program, (address) => [...args, `--web.listen-address=${address}`], '/-/ready');
}

export function startVictoria(sandbox: Sandbox, program: string, scrapes: object[] = []) {
  const args = [
    `-promscrape.config=${sandbox.write('scrapes.json', JSON.stringify({ scrape_configs: scrapes }))}`,
    `-storageDataPath=${join(sandbox.dir, 'victoria')}`,
    '-search.latencyOffset=1s',
    '-search.disableCache',
    '-memory.allowedBytes=64MiB',
  ];
  return serve(sandbox, program, (address) => [...args, `-httpListenAddr=${address}`], '/health');
}

export function startVmalert(sandbox: Sandbox, program: string, storage: string, rules: object) {
  const args = [
    `-rule=${sandbox.write('vmrules.json', JSON.stringify(rules))}`,
    `-datasource.url=${storage}`,
    '-datasource.queryStep=1m',
    '-evaluationInterval=1s',
    // It must have a notifier. This one has no receivers.
    `-notifier.config=${sandbox.write('notifiers.json', '{}')}`,
  ];
  return serve(sandbox, program, (address) => [...args, `-httpListenAddr=${address}`], '/health');
}

/** The labels of each series in the answer. */
export async function query(url: string, text: string, more: Labels = {}): Promise<Labels[]> {
  const answer = await (await fetch(`${url}/api/v1/query?${new URLSearchParams({ query: text, ...more })}`)).json();
  expect(answer.status, `${text}: ${answer.error}`).to.equal('success');
  return answer.data.result.map(({ metric }: { metric: Labels }) => metric);
}

/** The pending and firing alerts of Prometheus or vmalert. */
export async function alertsOf(url: string): Promise<{ state: string; labels: Labels; annotations: Labels }[]> {
  return (await (await fetch(`${url}/api/v1/alerts`)).json()).data.alerts ?? [];
}
