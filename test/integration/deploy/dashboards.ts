import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { MONITORING } from './helm.ts';

interface Dashboard {
  panels: { targets?: { expr: string }[] }[];
  templating: { list: { type: string; query: string }[] };
}

/** Features that are off by default, and whose panels are empty then. */
export const WITH_PANELS = { topology: { keepZone: 'prefer' }, lifecycle: { outOfServiceAfter: '1h' } };

/** They have series only while the webhooks are in use. */
export const OF_WEBHOOKS = /kubevirt_ccm_(held_evictions|unplaced_launcher_pods|admission_duration)/;

/** Every other query of both dashboards' panels and variables, or those that match `only`, with the variables filled in. */
export function dashboardQueries(
  variables: { job: string; namespace: string; cluster: string },
  only?: RegExp,
): string[] {
  const values: Record<string, string> = { ...variables, __rate_interval: '1m' };
  return ['kubevirt-ccm', 'kubevirt-ccm-overview']
    .map((name): Dashboard => JSON.parse(readFileSync(join(MONITORING, `dashboards/${name}.json`), 'utf8')))
    .flatMap(({ panels, templating }) => [
      ...panels.flatMap(({ targets = [] }) => targets.map(({ expr }) => expr)),
      ...templating.list
        .filter(({ type }) => type === 'query')
        .map(({ query }) => query.replace(/^label_values\((.*), (\w+)\)$/, '$1 and on ($2) {$2!=""}')),
    ])
    .filter((text) => only?.test(text) ?? !OF_WEBHOOKS.test(text))
    .map((text) => text.replace(/\$(\w+)/g, (_, name) => values[name]));
}
