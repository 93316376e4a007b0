import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import type { Api, Collection } from './api.ts';
import { ignoring } from './client.ts';
import type { KubernetesObject, V1CustomResourceDefinition } from './objects.ts';
import { until } from './wait.ts';

const DEFINITION = new URL('../../deploy/fleet/files/tenantreports.yaml', import.meta.url);
const NAME = 'tenantreports.ccm.kubevirt.io';

export interface TenantReport extends KubernetesObject {
  status: {
    health: string;
    nodes?: { ready: number; total: number };
    readyNodes?: string;
    hosts?: number;
    zones?: number;
    problems: { reason: string; message: string; fix: string }[];
    lease?: string;
    conditions: { type: string; status: string; reason: string }[];
  };
}

export const reportsIn = (infra: Api, namespace?: string): Collection<TenantReport> =>
  infra.of('ccm.kubevirt.io/v1alpha1', 'TenantReport', namespace);

/** The fleet chart's CRD. */
export async function installReports(infra: Api): Promise<void> {
  await infra.definitions
    .create(parse(readFileSync(DEFINITION, 'utf8')) as V1CustomResourceDefinition)
    .catch(ignoring(409));
  await until(() => reportsIn(infra).list().catch(ignoring(404)), { what: 'TenantReports to be served' });
}

export async function removeReports(infra: Api): Promise<void> {
  await infra.definitions.delete(NAME).catch(ignoring(404));
  await until(async () => !(await infra.definitions.find(NAME)), { what: `${NAME} to go` });
}
