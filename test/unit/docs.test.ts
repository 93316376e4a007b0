import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import { FAILS_OPEN } from '../../ccm/admission/rotation.ts';
import { ADMISSION_DURATION } from '../../ccm/admission/server.ts';
import { FLAGS, IGNORED_OPTIONS, IGNORED_SWITCHES } from '../../ccm/config/flags.ts';
import { parseFleetConfig } from '../../ccm/config/fleet.ts';
import { configKeys, parseConfig } from '../../ccm/config/load.ts';
import { profileSchema } from '../../ccm/config/profile.ts';
import { CONTROLLER_NAMES } from '../../ccm/controllers/all.ts';
import { MAINTENANCE_REASONS } from '../../ccm/controllers/maintenance/plan.ts';
import { WAIT_REASONS } from '../../ccm/controllers/node/reasons.ts';
import { FLEET_METRICS } from '../../ccm/fleet/metrics.ts';
import { UNSERVED_REASONS } from '../../ccm/fleet/unserved.ts';
import { Metrics } from '../../ccm/telemetry/metrics.ts';
import { TENANT_METRICS } from '../../ccm/tenant/tenant.ts';

const read = (path: string) => readFileSync(path, 'utf8');
const PAGES = ['README.md', ...readdirSync('docs').map((name) => `docs/${name}`)];

/** The text under a heading, up to the next. */
const section = (page: string, heading: string) => read(`docs/${page}`).split(`# ${heading}\n`)[1].split('\n#')[0];
/** The first two cells of each table row that starts with code. */
const rows = (text: string) =>
  [...text.matchAll(/^\| `([^`]+)` *\| (?:`([^`]+)`)?/gm)].map(([, key, value]) => [key, value]);
const code = (text: string) => [...text.matchAll(/`([^`]+)`/g)].map(([, word]) => word);

describe('the docs', () => {
  it('list every config key, with its default', () => {
    const table = rows(section('configuration.md', 'Cloud config'));
    const leaves = configKeys().filter((key, _, all) => !all.some((other) => other.startsWith(`${key}.`)));
    expect(table.map(([key]) => key)).to.have.members(leaves);
    for (const [key, value] of table) {
      if (value === undefined) expect(parseConfig('').config).not.to.have.nested.property(key);
      else expect(parseConfig(`${key.replace('.', ':\n  ')}: ${value}`), key).to.eql(parseConfig(''));
    }
  });

  it("list every key of a profile, with its default, and the fleet's metrics", () => {
    const table = rows(section('fleet.md', 'Profiles'));
    const keys = configKeys(profileSchema).filter((key) => !key.startsWith('config.') && key !== 'kubeconfigSecret');
    expect(table.map(([key]) => key)).to.eql(keys);
    for (const [key, value] of table) {
      const text = `profiles:\n  default:\n    ${key.replace('.', ':\n      ')}: ${value}`;
      expect(parseFleetConfig(text), key).to.eql(parseFleetConfig(''));
    }
    expect(rows(section('telemetry.md', 'In a fleet')).map(([name]) => name)).to.eql(
      Object.values(FLEET_METRICS).map(({ name }) => name),
    );
  });

  it('list every flag, with its default', () => {
    expect(rows(section('configuration.md', 'Flags'))).to.eql(
      [...FLAGS].map(([name, flag]) => [`--${name}`, flag.default]),
    );
    const ignored = [...IGNORED_SWITCHES, ...IGNORED_OPTIONS].map((name) => `--${name}`);
    expect(code(section('configuration.md', 'Flags that are accepted and ignored'))).to.have.members(ignored);
    expect(code(section('configuration.md', 'Controllers'))).to.include.members(CONTROLLER_NAMES.flat());
  });

  it('list every metric', () => {
    const names = new Metrics({
      version: 'test',
      metrics: [...TENANT_METRICS, ADMISSION_DURATION, FAILS_OPEN],
    }).registry
      .getMetricsAsArray()
      .map(({ name }) => name.replace(/^(workqueue|process)_.*/, '$1_*'));
    expect(rows(section('telemetry.md', 'Metrics')).map(([name]) => name)).to.have.members([...new Set(names)]);
  });

  it('explain every reason that the source gives', () => {
    const sources = ['ccm', 'providers'].flatMap((folder) =>
      readdirSync(folder, { recursive: true, encoding: 'utf8' }).flatMap((file) =>
        file.endsWith('.ts') ? read(join(folder, file)) : [],
      ),
    );
    const reasons = [...sources.join().matchAll(/(health: '\w+',\s*)?reason: '(\w+)'/g)];
    const [given, problems] = [false, true].map((ofHealth) =>
      reasons.flatMap(([, health, reason]) => (Boolean(health) === ofHealth ? reason : [])),
    );
    const entries = ['Problems', 'KubeVirtCCMTenantUnserved'].map((name) => section('runbook.md', name)).join();
    expect(problems).to.include('HostDown');
    expect([...problems, ...UNSERVED_REASONS].filter((reason) => !entries.includes(`\`${reason}\``))).to.eql([]);
    const conditions = rows(section('hosts.md', 'Maintenance')).map(([reason]) => reason);
    expect(conditions).to.include.members([...MAINTENANCE_REASONS]);
    expect([
      ...code(section('telemetry.md', 'Events')),
      ...conditions,
      ...code(section('drain.md', 'What it waits for')),
      ...Object.keys(WAIT_REASONS),
      // Kubernetes' own, for the status of a refused eviction.
      'TooManyRequests',
    ]).to.include.members(given);
  });

  it('link only to files and headings that exist', () => {
    const anchors = (path: string) =>
      [...read(path).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
        title
          .toLowerCase()
          .replace(/[^\w -]/g, '')
          .replaceAll(' ', '-'),
      );
    const broken = PAGES.flatMap((page) =>
      [...read(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].flatMap(([link, file, anchor]) => {
        const target = file ? join(dirname(page), file) : page;
        return existsSync(target) && (!anchor || anchors(target).includes(anchor)) ? [] : `${page}: ${link}`;
      }),
    );
    expect(broken).to.eql([]);
  });
});
