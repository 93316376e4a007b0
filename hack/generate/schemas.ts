import { readFileSync } from 'node:fs';
import * as z from 'zod';
import { profileSchema, TEMPLATED_LABEL_VALUE } from '../../ccm/config/profile.ts';
import { configSchema } from '../../ccm/config/schema.ts';
import { labels, name } from '../../ccm/config/values.ts';
import { CONTROLLER_NAMES } from '../../ccm/controllers/all.ts';

interface ChartSchema {
  properties: Record<string, object | undefined>;
  definitions: Record<string, object | undefined>;
}

/** Unlike the program, a chart refuses a key that it does not know. It renders no default, so it is told of none. */
function jsonSchemaOf(schema: z.ZodType): object {
  const json = z.toJSONSchema(schema, {
    target: 'draft-7',
    io: 'input',
    override({ jsonSchema }) {
      if (jsonSchema.properties) jsonSchema.additionalProperties = false;
    },
  });
  const dropped = ['$schema', 'default', 'description'];
  return JSON.parse(
    JSON.stringify(json, (key, value: unknown) => (dropped.includes(key) ? undefined : value)),
  ) as object;
}

function ownDefinitions(): Record<string, object> {
  const controllers = CONTROLLER_NAMES.map(([usual]) => usual).join('|');
  const infraLabels = labels(name.meta(TEMPLATED_LABEL_VALUE)).optional();
  return {
    config: jsonSchemaOf(configSchema.extend({ infraLabels })),
    profile: { ...jsonSchemaOf(profileSchema), type: ['object', 'null'] },
    controller: { type: 'string', pattern: `^(\\*|-?(${controllers}))$` },
  };
}

const fileOf = (chart: string): string => `deploy/${chart}/values.schema.json`;
const references = (schema: unknown): string[] => JSON.stringify(schema).match(/(?<="#\/definitions\/)\w+/g) ?? [];

/**
 * Each chart's schema, with the definitions that its properties refer to. Helm reads a schema from one file alone, so
 * those that are not the program's are copied from the per-tenant chart.
 */
export function schemas(root: URL): Record<string, string> {
  const read = (chart: string): ChartSchema =>
    JSON.parse(readFileSync(new URL(fileOf(chart), root), 'utf8')) as ChartSchema;
  const { properties, definitions } = read('chart');
  const known = { ...properties, ...definitions, ...ownDefinitions() };
  return Object.fromEntries(
    ['chart', 'fleet', 'monitoring'].map((chart) => {
      const schema = read(chart);
      const wanted = new Set(references(schema.properties));
      for (const each of wanted) for (const further of references(known[each])) wanted.add(further);
      const used = Object.fromEntries([...wanted].sort().map((each) => [each, known[each]]));
      return [fileOf(chart), JSON.stringify({ ...schema, definitions: used })];
    }),
  );
}
