import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { format, resolveConfig } from 'prettier';
import { parse } from 'yaml';
import { CHART, FLEET, MONITORING } from './helm.ts';

const schemaFile = (chart: string) => join(chart, 'values.schema.json');
const schemaOf = (chart: string) => JSON.parse(readFileSync(schemaFile(chart), 'utf8'));
const references = (schema: object) => JSON.stringify(schema).match(/(?<="#\/definitions\/)\w+/g) ?? [];

// Helm reads a schema from one file alone, so what the charts share has to be copied into each.
describe('what the charts share', () => {
  for (const [name, chart] of Object.entries({ fleet: FLEET, monitoring: MONITORING })) {
    it(`is the same in the schema of the ${name} chart as in the per-tenant chart's`, async () => {
      const source = schemaOf(CHART);
      const schema = schemaOf(chart);
      const definitions: Record<string, object> = {};
      const wanted = new Set(references(schema.properties));
      for (const each of wanted) {
        definitions[each] = source.definitions[each] ?? source.properties[each];
        for (const further of references(definitions[each])) wanted.add(further);
      }
      if (process.env.UPDATE_SNAPSHOTS) {
        const filepath = schemaFile(chart);
        const options = { ...(await resolveConfig(filepath)), filepath };
        writeFileSync(filepath, await format(JSON.stringify({ ...schema, definitions }), options));
      }
      expect(schemaOf(chart).definitions, 'UPDATE_SNAPSHOTS=1 copies it again').to.eql(definitions);
    });
  }

  it('includes the default of every alert', () => {
    const [own, shared] = [CHART, MONITORING].map(
      (chart) => parse(readFileSync(join(chart, 'values.yaml'), 'utf8')).alerts.rules,
    );
    expect(shared).to.deep.include({ ...own, KubeVirtCCMDown: { ...own.KubeVirtCCMDown, seenWithin: '1h' } });
  });
});
