import { rotationPermissions } from '../../ccm/admission/rotation.ts';
import { testsIn, valueIn, type Condition, type ConfigTest } from '../../ccm/config/condition.ts';
import { parseConfig } from '../../ccm/config/load.ts';
import { CONTROLLERS } from '../../ccm/controllers/all.ts';
import type { ControllerDescriptor, Need } from '../../ccm/controllers/descriptor.ts';
import { FLEET_LEASE_PERMISSIONS, FLEET_PERMISSIONS } from '../../ccm/fleet/permissions.ts';
import { leasePermissions } from '../../ccm/runtime/election.ts';
import { REVIEW_PERMISSIONS } from '../../ccm/telemetry/delegated-auth.ts';
import { TO_FIND_TENANTS } from '../../ccm/tenant/infra.ts';
import { merged, type Permission } from '../../informers/api/access.ts';
import { permissionsFor } from '../../providers/kubevirt/permissions.ts';
import { allNeeds } from '../../providers/needs.ts';

const DEFAULTS = parseConfig('').config;
const NAMESPACE = 'vms';

const quoted = (words: readonly unknown[]): string => words.map((word) => JSON.stringify(word)).join(' ');
const call = (name: string, terms: string[]): string =>
  terms.length > 1 ? `(${name} ${terms.join(' ')})` : terms.join();

/** What `holds` decides, in Helm's language. `dig` is used because `default` would turn a false into the default. */
function expressionFor(each: ConfigTest): string {
  const { section, key, test } = each;
  const fallback = valueIn(DEFAULTS, each);
  const isList = Array.isArray(fallback);
  const value = `(dig ${quoted([section, key])} ${isList ? `(list ${quoted(fallback)})` : quoted([fallback])} .config)`;
  if (test !== true)
    return call(
      'or',
      test.map((word) => `(${isList ? 'has' : 'eq'} "${word}" ${value})`),
    );
  return typeof fallback === 'number' ? `(regexMatch "[1-9]" (toString ${value}))` : value;
}

const termsOf = (condition: Condition): string[] => [
  ...(condition.admission ? ['.admission'] : []),
  ...testsIn(condition).map(expressionFor),
];

function lines(scope: string | undefined, permissions: readonly Permission[]): string[] {
  return merged(permissions).map(({ group, plural, subresource, namespace, name, verbs, optional }) => {
    const fields = [
      `scope: ${scope ?? (namespace === undefined ? 'cluster' : 'namespace')}`,
      `group: "${group}"`,
      `resource: ${subresource ? `${plural}/${subresource}` : plural}`,
      ...(name ? [`name: ${name}`] : []),
      `verbs: [${verbs.join(', ')}]`,
      ...(optional ? ['optional: true'] : []),
    ];
    return `- { ${fields.join(', ')} }`;
  });
}

const guarded = (terms: string[], body: string[]): string[] =>
  terms.length > 0 && body.length > 0
    ? [`{{- if ${terms.length > 1 ? 'and ' : ''}${terms.join(' ')} }}`, ...body, '{{- end }}']
    : body;

function linesFor({ name, aliases, on, needs }: ControllerDescriptor): string[] {
  const isUnconditional = ({ when, chartOnly }: Need): boolean => !when && !chartOnly;
  const always = allNeeds(needs.filter(isUnconditional).map(({ cloud = {} }) => cloud));
  const usual = lines(undefined, permissionsFor(always, NAMESPACE));
  const more = needs.flatMap(({ when, chartOnly, cloud = {}, permissions = [] }) => {
    const infra = lines(undefined, permissionsFor(allNeeds([always, cloud]), NAMESPACE));
    const any = [when ?? []].flat().map((condition) => call('and', termsOf(condition)));
    return guarded(
      [...(when ? [call('or', any)] : []), ...(typeof chartOnly === 'string' ? [`.rbac.${chartOnly}`] : [])],
      [...infra.filter((line) => !usual.includes(line)), ...lines('tenant', permissions)],
    );
  });
  return [
    `{{- /* ${name} */}}`,
    ...guarded([`(has "${aliases[0]}" .controllers)`, ...termsOf(on)], [...usual, ...more]),
  ];
}

/** The permissions that the program declares, as templates that each give a YAML list. */
export function needsTemplate(): string {
  const templates = {
    controllerNames: [...new Set(CONTROLLERS.map(({ aliases }) => `- ${aliases[0]}`))],
    'needs.controllers': CONTROLLERS.flatMap(linesFor),
    'needs.lease': lines('tenant', leasePermissions({ namespace: NAMESPACE, name: '{{ quote . }}' })),
    'needs.securePort': lines('cluster', REVIEW_PERMISSIONS),
    'needs.admission': lines(
      undefined,
      rotationPermissions({
        secret: { namespace: NAMESPACE, name: '{{ include "kubevirt-ccm.admissionName" . }}' },
        configuration: '{{ include "kubevirt-ccm.webhooksName" . }}',
      }),
    ),
    'needs.fleet': lines('cluster', [...FLEET_PERMISSIONS, ...permissionsFor(TO_FIND_TENANTS, NAMESPACE)]),
    'needs.fleetLease': lines('namespace', FLEET_LEASE_PERMISSIONS),
  };
  return [
    "{{/* Written by `npm run generate` from the program's descriptors. Do not edit. */}}\n",
    ...Object.entries(templates).map(
      ([name, body]) => `{{- define "kubevirt-ccm.${name}" }}\n${body.join('\n')}\n{{- end }}\n`,
    ),
  ].join('\n');
}
