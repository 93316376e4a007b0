import { execFile } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { V1Deployment, V1PolicyRule } from '@kubernetes/client-node';
import { expect } from 'chai';
import { parseAllDocuments, stringify } from 'yaml';
import type { Program } from '../../../hack/lab/programs.ts';
import { need, programs } from '../../support/programs.ts';

export const ROOT = fileURLToPath(new URL('../../../', import.meta.url));
export const CHART = join(ROOT, 'deploy/chart');
export const FLEET = join(ROOT, 'deploy/fleet');
export const MONITORING = join(ROOT, 'deploy/monitoring');
export const EXAMPLE = join(ROOT, 'deploy/examples/tenant-cluster');
/** `default` stands for no values file. */
export const PLATFORMS = ['default', ...readdirSync(join(CHART, 'platforms')).map((f) => f.replace('.yaml', ''))];

export interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; labels?: Record<string, string> };
  spec?: object;
  data?: Record<string, string>;
  rules?: V1PolicyRule[];
}

export interface Release {
  name?: string;
  namespace?: string;
  chart?: string;
  platform?: string;
  args?: string[];
}

/** Skips the enclosing suite where a program is missing, and gives the programs' paths otherwise. */
export function needs<P extends Program>(...wanted: P[]): Record<P, string> {
  const paths = {} as Record<P, string>;
  before(async function () {
    for (const program of wanted) paths[program] = await need(this, program);
  });
  return paths;
}

/** The objects of a real `helm template`. An undefined value leaves its key out. */
export async function render(values: object = {}, release: Release = {}): Promise<Manifest[]> {
  const { name = 'blue', namespace = 'tenant-blue', chart = CHART, platform = 'default', args = [] } = release;
  const files = [...(platform === 'default' ? [] : [join(chart, `platforms/${platform}.yaml`)]), '-'];
  const command = ['template', name, chart, `--namespace=${namespace}`, '--kube-version=1.34.0'];
  const helm = await programs.require('helm');
  const text = await new Promise<string>((resolve, reject) => {
    execFile(helm, [...command, ...files.map((file) => `--values=${file}`), ...args], (error, stdout, stderr) =>
      error ? reject(new Error(stderr)) : resolve(stdout),
    ).stdin!.end(JSON.stringify({ ...(chart === CHART && { clusterName: 'blue' }), ...values }));
  });
  return parseAllDocuments(text, { version: '1.1' }).flatMap((document) => document.toJS() ?? []);
}

/** Helm's error. */
export const refusal = (values: object, release?: Release) =>
  render(values, release).then(
    () => expect.fail(`Rendered ${JSON.stringify(values)}`),
    (error: Error) => error.message,
  );

export const kinds = (objects: Manifest[]) => objects.map(({ kind }) => kind);

export function one<T = Manifest>(objects: Manifest[], kind: string): T {
  const found = objects.filter((object) => object.kind === kind);
  expect(found, kind).to.have.length(1);
  return found[0] as T;
}

export const podOf = (objects: Manifest[]) => one<V1Deployment>(objects, 'Deployment').spec!.template;
export const argsOf = (objects: Manifest[]) => podOf(objects).spec!.containers[0].args!;

export interface RuleGroups {
  groups: { rules: { alert: string; expr: string; for: string; labels: object; annotations: object }[] }[];
}

export const rulesOf = (objects: Manifest[]) => one<{ spec: RuleGroups }>(objects, 'PrometheusRule').spec;

/** Compares content and not layout, which differs between versions of Helm. */
export function matchSnapshot(name: string, objects: Manifest[]) {
  const file = new URL(`snapshots/${name}.yaml`, import.meta.url);
  const text = objects
    .toSorted((a, b) => `${a.kind}/${a.metadata.name}`.localeCompare(`${b.kind}/${b.metadata.name}`, 'en'))
    .map((object) => stringify(object, { lineWidth: 0 }))
    .join('---\n')
    // Each render makes a new certificate and token.
    .replace(/^( +(?:caBundle|ca\.crt|tls\.\w+|token): ).*|^( +path: \/)\w{32}/gm, '$1$2RANDOM');
  if (process.env.UPDATE_SNAPSHOTS) writeFileSync(file, text);
  expect(text, 'UPDATE_SNAPSHOTS=1 accepts the change').to.equal(readFileSync(file, 'utf8'));
}
