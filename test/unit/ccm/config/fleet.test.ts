import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { loadFleetConfig, parseFleetConfig } from '../../../../ccm/config/fleet.ts';
import { parseConfig } from '../../../../ccm/config/load.ts';
import { configFor } from '../../../../ccm/config/profile.ts';
import { parseSelector } from '../../../../ccm/config/selector.ts';
import { isLabelValue } from '../../../../providers/names.ts';

const CLEAN = `profiles:
  default: {}
  kamaji:
    namespaces: [blue, 'team-*']
    kubeconfigSecret:
      name: '{cluster}-admin-kubeconfig'
      key: admin.svc
    mode: beside
    memoryBudget: 32Mi
    config:
      infraLabels:
        team: '{namespace}'
      topology:
        waitFor: 1m
`;

const profileOf = (body: string) => parseFleetConfig(`profiles:\n  p: ${body}`).profiles.get('p')!;

describe('the fleet config', () => {
  let folder: string;
  before(() => (folder = mkdtempSync(join(tmpdir(), 'config-'))));
  after(() => rmSync(folder, { recursive: true }));
  const load = (content: string | Buffer) => {
    writeFileSync(join(folder, 'fleet.yaml'), content);
    return loadFleetConfig(join(folder, 'fleet.yaml'));
  };

  it('gives each value its type', () => {
    expect(load(CLEAN).profiles.get('kamaji')).to.deep.nested.include({
      namespaces: ['blue', 'team-*'],
      kubeconfigSecret: { name: '{cluster}-admin-kubeconfig', key: 'admin.svc' },
      mode: 'beside',
      memoryBudget: 32 << 20,
      'config.topology.waitFor': 60_000,
    });
  });

  it("has the cloud config's defaults", () => {
    const { config } = parseConfig('');
    const kubeconfigSecret = { name: '{cluster}-kubeconfig', key: 'value' };
    const expected = { namespaces: ['*'], kubeconfigSecret, mode: 'replace', memoryBudget: 64 << 20, config };
    for (const text of [
      '',
      'profiles:',
      'profiles: {default: }',
      'profiles: {default: {config: {loadBalancer: {}}}}',
    ]) {
      expect([...parseFleetConfig(text).profiles], text).to.eql([['default', expected]]);
    }
    expect(
      profileOf('{config: {loadBalancer: {allowExternalIPs: yes}}}').config.loadBalancer.allowExternalIPs,
    ).to.equal(true);
  });

  for (const [form, content] of Object.entries({
    'with a BOM and CRLF': `\ufeff${CLEAN.replaceAll('\n', '\r\n')}`,
    'as UTF-16': Buffer.from(`\ufeff${CLEAN}`, 'utf16le'),
  })) {
    it(`reads like a clean one ${form}`, () => expect(load(content)).to.eql(parseFleetConfig(CLEAN)));
  }

  it('lets profiles share settings through a merge key', () => {
    const { profiles } = parseFleetConfig('profiles:\n  a: &a {mode: beside}\n  b: {<<: *a, memoryBudget: 1G}');
    expect(profiles.get('b')).to.include({ mode: 'beside', memoryBudget: 1e9 });
  });

  it('warns of an unknown key, and says where it belongs', () => {
    expect(parseFleetConfig('profiles: {p: {topology: {}}}').warnings).to.eql([
      'profile "p": unknown key "topology"; the nearest known one is "config.topology"',
    ]);
  });

  for (const [text, cause] of Object.entries({
    'profiles: [a]': 'profiles: expected a map from names to profiles',
    'default: {mode: beside}': 'has no profiles\nunknown key "default"',
    'profiles: {"a b": {}}': 'profile "a b": its name must be a label value',
    'profiles: {p: yes}': 'profile "p": top level: expected a section',
    'profiles: {p: {namespace: [blue]}}': 'profile "p": unknown key "namespace"; write "namespaces"',
    'profiles: {p: {namespaces: blue}}': 'profile "p": namespaces: expected a list',
    'profiles: {p: {memoryBudget: 64}}': 'memoryBudget: expected at least 1Mi',
    'profiles: {p: {memoryBudget: 32 MiB}}': 'memoryBudget: expected an amount of memory',
    'profiles: {p: {Mode: beside}}': 'unknown key "Mode"; write "mode"',
    'profiles: {p: {namespaces: [‘team-*’]}}': 'namespaces[0]: expected the name of a namespace',
    'profiles: {p: {config: {infraLabels: {a: {cluster}}}}}': '{namespace} if it is in quotes',
    'profiles: {p: {memoryBudget: 64m}}': 'memoryBudget: expected an amount of memory',
    'profiles: {p: {kubeconfigSecret: {name: "other/{cluster}"}}}':
      'kubeconfigSecret.name: expected the name of a Secret',
    'profiles: {p: {config: {namespace: blue}}}': 'config.namespace: not in a profile',
    'profiles: {p: {config: {kubeconfig: /etc/x}}}': 'config.kubeconfig: not in a profile',
    'profiles: {p: {config: {infraLabels: {a: "{tenant}"}}}}': 'config.infraLabels.a: expected a label value',
    'profiles: {p: {config: {infraLabels: {cluster.x-k8s.io/cluster-name: all}}}}': "tells one tenant's infra Services",
    'profiles:\n  p:\n    kubeconfigSecret:\n      name: {cluster}-admin': 'line 4 is not valid YAML',
    'profiles:\n  p:\n    namespaces: [*]': 'line 3 is not valid YAML',
  })) {
    it(`refuses ${JSON.stringify(text)}`, () => expect(() => parseFleetConfig(text)).to.throw(cause));
  }

  it('names the file, and every wrong value of every profile', () => {
    expect(() => load('profiles: {a: {mode: x}, b: {config: {topology: {waitFor: 5}}}}')).to.throw(
      /^fleet config .*: profile "a": mode: .*\nfleet config .*: profile "b": config.topology.waitFor: /,
    );
  });

  it("fills a tenant's names into annotations, and leaves other braces", () => {
    const profile = profileOf(
      `{config: {infraAnnotations: {dns: "{cluster}.{namespace}.test", json: '{"a": 1}', empty: }}}`,
    );
    expect(configFor(profile, { namespace: 'blue', name: 'web' }).infraAnnotations).to.eql({
      dns: 'web.blue.test',
      json: '{"a": 1}',
      empty: '',
    });
  });

  it("fills in a tenant's names, and keeps a label that gets too long valid", () => {
    const profile = profileOf('{config: {infraLabels: {tenant: "{namespace}.{cluster}"}}}');
    const labelOf = (name: string) => configFor(profile, { namespace: 'blue', name }).infraLabels.tenant;
    expect(labelOf('web')).to.equal('blue.web');
    expect(labelOf('x'.repeat(63)))
      .to.satisfy(isLabelValue)
      .and.not.equal(labelOf('x'.repeat(62)));
  });
});

describe('a label selector', () => {
  const labels = { shard: 'a', 'example.com/empty': '' };
  for (const [text, expected] of Object.entries({
    '': true,
    'shard=a': true,
    'shard == a': true,
    'shard=b': false,
    'shard!=b,missing!=b': true,
    'shard in (b, a),example.com/empty': true,
    'shard notin (a,b)': false,
    'missing notin (a)': true,
    'example.com/empty=': true,
    'missing=': false,
    '!missing': true,
    '!shard': false,
    constructor: false,
  })) {
    it(`"${text}" is ${expected}`, () => expect(parseSelector(text)?.matches(labels)).to.equal(expected));
  }

  it('is refused if it is malformed', () => {
    for (const text of ['shard=a,', 'shard in a', '!shard=a', 'shard=a b', 'a b', '=a', 'shard in (a', 'shard:a']) {
      expect(parseSelector(text), text).to.equal(undefined);
    }
  });
});
