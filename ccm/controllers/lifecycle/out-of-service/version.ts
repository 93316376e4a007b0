import type { VersionInfo } from '@kubernetes/client-node';
import type { Api } from '../../../../informers/api/api.ts';

export const TOO_OLD = 'Kubernetes before 1.26 does not free the Pods and volumes of a Node that is out of service';

/** Whether the tenant's Kubernetes acts on the taint. It rejects if the version cannot be told. */
export async function heedsTaint(api: Pick<Api, 'request'>, signal: AbortSignal): Promise<boolean> {
  const { gitVersion } = await api.request<VersionInfo>({ method: 'GET', path: '/version', signal });
  const [, major, minor] = /^v(\d+)\.(\d+)/.exec(gitVersion) ?? [];
  if (major === undefined) throw new Error("the tenant's version cannot be read");
  return Number(major) > 1 || Number(minor) >= 26;
}
