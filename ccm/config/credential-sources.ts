import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { SERVICE_ACCOUNT_FOLDER, type CredentialSource } from '../../informers/api/credentials.ts';

/** A kubeconfig file if one is named, or else the Pod's own credentials if there are any. */
export function sourceFrom(
  path: string | undefined,
  env: NodeJS.ProcessEnv,
  context?: string,
): CredentialSource | undefined {
  if (path) return { kind: 'kubeconfig', paths: [path], context };
  return env.KUBERNETES_SERVICE_HOST && !context ? { kind: 'in-cluster', folder: SERVICE_ACCOUNT_FOLDER } : undefined;
}

/** Where kubectl would look. The controller itself never does: it must not write to whichever cluster is current. */
export function usersKubeconfig(env: NodeJS.ProcessEnv, context: string | undefined): CredentialSource {
  const listed = env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  const home = join(homedir(), '.kube', 'config');
  const inCluster = listed.length === 0 && !existsSync(home) ? sourceFrom(undefined, env, context) : undefined;
  return inCluster ?? { kind: 'kubeconfig', paths: listed.length > 0 ? listed : [home], context };
}
