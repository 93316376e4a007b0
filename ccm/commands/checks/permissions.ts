import { mayI, type Permission } from '../../../informers/api/access.ts';
import type { Api } from '../../../informers/api/api.ts';
import { fail, ok, warn, type Finding } from './finding.ts';

export async function checkPermissions(
  api: Api,
  permissions: readonly Permission[],
  signal: AbortSignal,
): Promise<Finding[]> {
  const check = `${api.name}-permissions`;
  const results = await Promise.all(
    permissions.map(async ({ verbs, optional, ...target }) => {
      const allowed = await Promise.all(verbs.map((verb) => mayI(api, { ...target, verb }, signal)));
      const denied = verbs.filter((_, index) => !allowed[index]).join(', ');
      if (!denied) return [];
      const { group, plural, subresource, namespace } = target;
      const resource = `${plural}${group && `.${group}`}${subresource ? `/${subresource}` : ''}`;
      const message = `may not ${denied} ${resource}${namespace ? ` in namespace ${namespace}` : ''}`;
      const fix = `Grant it in a ${namespace ? 'Role' : 'ClusterRole'} on the ${api.name} cluster; the chart renders one.`;
      return [optional ? warn(check, `${message}, so ${optional}`, fix) : fail(check, message, fix)];
    }),
  );
  const findings = results.flat();
  const count = permissions.flatMap(({ verbs }) => verbs).length;
  return findings.length > 0 ? findings : [ok(check, `these credentials have all ${count} that the config needs`)];
}
