import type { V1Secret } from '@kubernetes/client-node';
import type { Client } from '../../informers/api/client.ts';
import type { Endpoint } from '../../informers/api/endpoint.ts';
import { hasCode, messageOf } from '../../informers/api/errors.ts';
import { endpointFromSecret } from '../../informers/api/secret-kubeconfig.ts';
import { CLUSTER_LABEL, valueOf } from '../../providers/names.ts';
import type { Notice } from '../../providers/terms.ts';
import { fillIn, type Profile, type TenantName } from '../config/profile.ts';

export interface SecretFault extends Notice {
  reason: 'SecretMissing' | 'KubeconfigRefused';
}

export type SecretRead = { endpoint: Endpoint; fault?: never } | { endpoint?: never; fault: SecretFault };

const CONTROL_PLANE = '{controlPlane}';

const missing = (name: string, why: string): { fault: SecretFault } => ({
  fault: { reason: 'SecretMissing', message: `The Secret ${name} ${why}` },
});
const refused = (message: string): SecretRead => ({ fault: { reason: 'KubeconfigRefused', message } });

function kubeconfigIn(secret: V1Secret, name: string, key: string, tenant: TenantName): SecretRead {
  // Otherwise a Cluster named blue-admin would get blue-admin-kubeconfig, which is blue's.
  const owner = secret.metadata?.labels?.[CLUSTER_LABEL] ?? tenant.name;
  if (owner !== tenant.name) return refused(`The label ${CLUSTER_LABEL} of the Secret ${name} names another Cluster`);
  const data = valueOf(secret.data ?? {}, key);
  if (!data) return missing(name, `has nothing under the key ${key}`);
  try {
    return { endpoint: endpointFromSecret(Buffer.from(data, 'base64'), { namespace: tenant.namespace, name }) };
  } catch (error) {
    return refused(messageOf(error));
  }
}

/**
 * The control plane that owns the Cluster's own kubeconfig Secret, as Cluster API has it. The Cluster's spec would not
 * do: whoever writes it could name another Cluster's control plane.
 */
function controlPlaneOf({ metadata }: V1Secret, tenant: TenantName): string | undefined {
  if (metadata?.labels?.[CLUSTER_LABEL] !== tenant.name) return undefined;
  return metadata.ownerReferences?.find(({ controller }) => controller)?.name;
}

/** Reads a tenant's kubeconfig at each call. That rejects only for a fault that says nothing of the Secret, such as an outage. */
export function secretReader(
  client: Client,
  tenant: TenantName,
  { kubeconfigSecret }: Profile,
): (signal: AbortSignal) => Promise<SecretRead> {
  const secrets = { group: '', version: 'v1', plural: 'secrets', namespace: tenant.namespace };
  let last: { version: string; read: SecretRead } | undefined;

  async function get(name: string, signal: AbortSignal): Promise<V1Secret | { fault: SecretFault }> {
    try {
      return (await client.get<V1Secret>(secrets, name, signal)) ?? missing(name, 'does not exist');
    } catch (error) {
      if (!hasCode(error, 403)) throw error;
      return missing(name, 'cannot be read: no role allows get on Secrets in this namespace');
    }
  }

  return async (signal) => {
    let name = fillIn(kubeconfigSecret.name, tenant);
    if (name.includes(CONTROL_PLANE)) {
      const usual = `${tenant.name}-kubeconfig`;
      const found = await get(usual, signal);
      if ('fault' in found) return found;
      const controlPlane = controlPlaneOf(found, tenant);
      if (!controlPlane)
        return missing(usual, `lacks this Cluster's label or an owner, so ${CONTROL_PLANE} is not known`);
      name = name.replaceAll(CONTROL_PLANE, () => controlPlane);
    }
    const secret = await get(name, signal);
    if ('fault' in secret) return secret;
    const version = `${secret.metadata?.uid ?? ''} ${secret.metadata?.resourceVersion ?? ''}`;
    // Checking its keys costs far more than the read.
    if (last?.version !== version)
      last = { version, read: kubeconfigIn(secret, name, fillIn(kubeconfigSecret.key, tenant), tenant) };
    return last.read;
  };
}
