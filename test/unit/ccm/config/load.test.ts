import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { parseDuration } from '../../../../ccm/config/duration.ts';
import { loadConfig, parseConfig } from '../../../../ccm/config/load.ts';

const CLEAN = `namespace: blue
infraLabels:
  tier: "1.10"
  paid: "no"
loadBalancer:
  selectorless: true
  enabled: false
topology:
  waitFor: 1m30s
`;

describe('the cloud config', () => {
  let folder: string;
  before(() => (folder = mkdtempSync(join(tmpdir(), 'config-'))));
  after(() => rmSync(folder, { recursive: true }));
  const load = (content: string | Buffer) => {
    writeFileSync(join(folder, 'cloud.yaml'), content);
    return loadConfig(join(folder, 'cloud.yaml'));
  };

  it('gives each value its type', () => {
    expect(load(CLEAN).config).to.deep.nested.include({
      infraLabels: { tier: '1.10', paid: 'no' },
      'loadBalancer.enabled': false,
      'loadBalancer.selectorless': true,
      'topology.waitFor': 90_000,
    });
  });

  for (const [form, content] of Object.entries({
    'with a BOM': `\ufeff${CLEAN}`,
    'with CRLF': CLEAN.replaceAll('\n', '\r\n'),
    'as UTF-16LE': Buffer.from(`\ufeff${CLEAN}`, 'utf16le'),
    'with CR alone': `# ours\n${CLEAN}`.replaceAll('\n', '\r'),
    'as UTF-16BE': Buffer.from(`\ufeff${CLEAN}`, 'utf16le').swap16(),
    'as JSON with tabs': JSON.stringify(
      {
        namespace: 'blue',
        infraLabels: { tier: '1.10', paid: 'no' },
        loadBalancer: { selectorless: true, enabled: false },
        topology: { waitFor: '90s' },
      },
      null,
      '\t',
    ),
    'with yes and off': CLEAN.replace('true', 'Yes').replace('false', 'off'),
    'with label values that look like numbers and booleans': CLEAN.replaceAll('"', ''),
    'with empty sections and values': `${CLEAN}host:\nlifecycle: {}\nmaintenance: ~\nkubeconfig:\naddresses:\n  interfaces:\n`,
    'between document markers': `---\n${CLEAN}---\n`,
    'with a merge key': CLEAN.replace('  selectorless: true', '  <<: { selectorless: true }'),
  })) {
    it(`reads like a clean one ${form}`, () => {
      expect(load(content)).to.eql(parseConfig(CLEAN));
    });
  }

  it('keeps curly quotes, and no-break spaces within quotes or a block, as they are written', () => {
    const text = `infraAnnotations:\n  a: “blue”\n  b: "1\u00a0GB" # \u00a0\n  c: |\n    say: “hi”\u00a0\n`;
    expect(load(text).config.infraAnnotations).to.eql({ a: '“blue”', b: '1\u00a0GB', c: 'say: “hi”\u00a0\n' });
  });

  it('gives the defaults for an empty file, and for a poll interval of 0 or less', () => {
    expect(load('# nothing\n')).to.eql(parseConfig('loadBalancer: {creationPollInterval: 0, creationPollTimeout: -1}'));
  });

  it('warns of an unknown key, with the nearest known one', () => {
    expect(load('namspace: a\nselectorless: true\ntopology: {backfil: no}').warnings).to.eql([
      'unknown key "namspace"; the nearest known one is "namespace"',
      'unknown key "selectorless"; the nearest known one is "loadBalancer.selectorless"',
      'unknown key "topology.backfil"; the nearest known one is "topology.backfill"',
    ]);
  });

  it('reports every wrong value together, each with its key', () => {
    const text =
      'namespace: A_b\ninfraLabels: {"a b": c}\ntopology: {waitFor: 30, backfill: maybe}\naddresses: {excludeCIDRs: [10.0.0.0/8, 10/8]}\nhost: {labels: x}\nmaintenance: 1';
    const keys = [
      'namespace',
      'addresses.excludeCIDRs[1]',
      'host.labels',
      'topology.backfill',
      'topology.waitFor',
      'maintenance',
      'infraLabels["a b"]',
    ];
    expect(() => parseConfig(text))
      .to.throw()
      .and.satisfy(({ message }) => {
        return expect(message.split('\n').map((line) => line.split(': ')[0])).to.eql(keys);
      });
  });

  const aliases = Array.from(
    { length: 20 },
    (_, level) => `k${level + 1}: &k${level + 1} [${`*k${level},`.repeat(9)}]`,
  );
  for (const [fault, content, message] of [
    ['a syntax error', 'namespace: a\nhost:\n  labels: [a\ntopology: {}\n', /cloud\.yaml: line 4/],
    ['a Markdown fence', '```yaml\nnamespace: a\n```', 'line 1 is not valid YAML'],
    ['a no-break space as indentation', 'host:\n\u00a0\u00a0exposeName: true', 'line 2 has a no-break space'],
    ['a no-break space after a colon', 'host: {}\nnamespace:\u00a0a', 'line 2 has a no-break space'],
    ['a no-break space after a quote', 'namespace: "a"\u00a0', 'line 1 has a no-break space'],
    ['UTF-16 with no byte order mark', Buffer.from(CLEAN, 'utf16le'), 'line 1 is neither UTF-8 nor UTF-16 with'],
    ['Latin-1', Buffer.from('infraAnnotations:\n  a: é', 'latin1'), 'line 2 is neither UTF-8'],
    ['a key in curly quotes', '“namespace”: a', 'write "namespace"'],
    ['a label value that ends in a dot', 'infraLabels: {a: b.}', 'a letter or digit at each end'],
    ['a repeated key', 'namespace: a\nnamespace: b', /line 2 .*must be unique/],
    ['a key in another letter case', 'Namespace: b', 'unknown key "Namespace"; write "namespace"'],
    ['two documents', 'namespace: a\n---\nnamespace: b', 'several YAML documents'],
    ['a list at the top', '- a', 'top level: expected a section'],
    ['over 1 MiB', `#${'x'.repeat(1 << 20)}`, 'over the limit of 1 MiB'],
    ['runaway aliases', ['k0: &k0 [x]', ...aliases].join('\n'), 'Excessive alias count'],
  ] as const) {
    it(`is refused for ${fault}`, () => {
      expect(() => load(content)).to.throw(message);
    });
  }

  it('is refused, without repeating it, for a kubeconfig given in place of its path', () => {
    for (const kubeconfig of ['{"token":"s3cret"}', 'token: s3cret\nkind: Config']) {
      expect(() => parseConfig(JSON.stringify({ kubeconfig }))).to.throw(
        /^kubeconfig: expected a path, not the content of a kubeconfig$/,
      );
    }
  });

  it('is refused, with the cause, when it is no file', () => {
    expect(() => loadConfig(folder)).to.throw('is a folder');
    expect(() => loadConfig(join(folder, 'absent'))).to.throw('does not exist');
  });
});

describe('a duration', () => {
  it("is read in Go's spellings, and in no other", () => {
    expect(['0', '1m30s', '1.5h', '250ms', '.5s'].map(parseDuration)).to.eql([0, 90_000, 5_400_000, 250, 500]);
    for (const text of ['', '30', '-1s', '1d', '1s ', 's']) expect(parseDuration(text), text).to.equal(undefined);
  });
});
