import * as z from 'zod';
import { asLabelValue, CLUSTER_LABEL, isLabelValue, isNamespace, isObjectName } from '../../providers/names.ts';
import { configSchema, type Config } from './schema.ts';
import {
  labels,
  listOf,
  memory,
  NAME_PATTERN,
  NAMESPACE_PATTERN,
  oneOf,
  section,
  textThat,
  type Value,
} from './values.ts';

const SMALLEST_BUDGET = 1 << 20;
const LARGEST_OBJECT = 256 << 10;

/** A Cluster's name and namespace. */
export interface TenantName {
  name: string;
  namespace: string;
  uid?: string;
}

export function fillIn(template: string, { name, namespace }: TenantName): string {
  return template.replace(/\{(cluster|namespace)\}/g, (_, word) => (word === 'cluster' ? name : namespace));
}

const mapValues = <A, B>(map: Readonly<Record<string, A>>, change: (value: A) => B): Record<string, B> =>
  Object.fromEntries(Object.entries(map).map(([key, value]) => [key, change(value)]));

const template = (expected: string, test: (text: string) => boolean): Value<string> =>
  textThat(`${expected}, which may hold {cluster} and {namespace} if it is in quotes`, (text) =>
    test(fillIn(text, { name: 'x', namespace: 'x' })),
  );

const absent = (why: string): z.ZodPrefault<z.ZodString> => z.string({ error: why }).max(0, why).prefault('');

/** A chart checks one with a template or a placeholder once that is filled in. */
export const TEMPLATED_LABEL_VALUE = { pattern: `^(${NAME_PATTERN})?$|\\{` };

const cloudConfig = configSchema.extend({
  kubeconfig: absent("not in a profile: the infra cluster is the Clusters' own; see --infra-kubeconfig"),
  namespace: absent("not in a profile: a tenant's namespace is its Cluster's; see `namespaces`"),
  infraLabels: labels(template('a label value', isLabelValue).meta(TEMPLATED_LABEL_VALUE)).prefault({}),
});

export const profileSchema = section({
  namespaces: listOf(
    textThat('the name of a namespace, prefix* or *', (text) => isNamespace(text.replace(/\*$/, 'x'))).meta({
      pattern: `^(([a-z0-9][-a-z0-9]{0,62})?\\*|${NAMESPACE_PATTERN})$`,
    }),
  )
    .meta({ minItems: 1 })
    .prefault(['*']),
  kubeconfigSecret: section({
    name: template('the name of a Secret', (text) => isObjectName(text.replaceAll('{controlPlane}', 'x')))
      .meta({ pattern: '^([-.a-z0-9]|\\{(cluster|namespace|controlPlane)\\})+$' })
      .prefault('{cluster}-kubeconfig'),
    key: template('a key of a Secret', (text) => /^[-\w.]{1,253}$/.test(text))
      .meta({ pattern: '^[-._A-Za-z0-9]+$' })
      .prefault('value'),
  }).prefault({}),
  mode: oneOf('replace', 'beside').prefault('replace'),
  memoryBudget: memory
    .refine((bytes) => bytes >= SMALLEST_BUDGET, 'expected at least 1Mi')
    .meta({ type: ['string', 'integer'], minimum: SMALLEST_BUDGET, pattern: '^[0-9]+(\\.[0-9]+)?(Ki|Mi|Gi|k|M|G)?$' })
    .prefault('64Mi'),
  config: cloudConfig
    .refine(({ infraLabels }) => (infraLabels[CLUSTER_LABEL] ?? '{cluster}') === '{cluster}', {
      path: ['infraLabels', CLUSTER_LABEL],
      error: "not in a profile: it tells one tenant's infra Services from another's",
    })
    .prefault({}),
});

/** How a kind of tenant is served. `memoryBudget` is bytes, and `{cluster}` and `{namespace}` are still in place. */
export type Profile = z.output<typeof profileSchema>;

/** The bytes that one of a tenant's objects may take in a cache. */
export const largestObjectOf = ({ memoryBudget }: Profile): number => Math.min(LARGEST_OBJECT, memoryBudget / 8);

/** The profile's cloud config, for one tenant. */
export function configFor({ config }: Profile, tenant: TenantName): Config {
  return {
    ...config,
    infraLabels: mapValues(config.infraLabels, (text) => asLabelValue(fillIn(text, tenant))),
    infraAnnotations: mapValues(config.infraAnnotations, (text) => fillIn(text, tenant)),
  };
}
