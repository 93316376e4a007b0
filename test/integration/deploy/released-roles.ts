import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import type { Rights } from '../../../hack/lab/deployment.ts';

export type ReleasedValues = 'default' | 'everything' | 'cozystack' | 'hypershift';

/** What the first released chart granted, for `world.start({ rights })`. released-roles.yaml explains the choices. */
export function releasedRights(namespace: string, values: ReleasedValues = 'default'): Rights {
  const { infra, tenant }: Rights = parse(readFileSync(new URL('released-roles.yaml', import.meta.url), 'utf8'))[
    values
  ];
  return { infra: infra.map((grant) => (grant.namespace === 'VMS' ? { ...grant, namespace } : grant)), tenant };
}
