import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import type { Cluster, User } from '@kubernetes/client-node';
import { newClusters, newContexts, newUsers } from '@kubernetes/client-node/dist/config_types.js';
import { parseDocument } from 'yaml';
import { decodeText } from '../text.ts';

/** One context of a kubeconfig, with its file paths made absolute. */
export interface Identity {
  cluster: Cluster;
  user: User;
  tokenFile?: string;
  namespace: string;
}

export interface KubeconfigFile {
  path: string;
  text: string;
}

interface RawKubeconfig {
  'current-context'?: string;
  clusters?: unknown;
  contexts?: unknown;
  users?: { name?: string; user?: { tokenFile?: string } | null }[] | null;
}

/** Reads the files that exist; as for kubectl, it is enough that one does. */
export function readKubeconfigs(paths: string[]): KubeconfigFile[] {
  const files = paths.flatMap((path) => {
    try {
      const text = decodeText(readFileSync(path));
      return text.trim() ? [{ path, text }] : [];
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      if (code === 'ENOENT') return [];
      throw new Error(`kubeconfig ${path} cannot be read (${String(code)})`, { cause: error });
    }
  });
  if (files.length === 0) throw new Error(`kubeconfig ${paths.join(', ')} is missing or empty`);
  return files;
}

function parse({ path, text }: KubeconfigFile): RawKubeconfig {
  const document = parseDocument(text);
  const [fault] = document.errors;
  // The parser's own message quotes the line, which may hold a credential.
  if (fault) throw new Error(`kubeconfig ${path} is not valid YAML at line ${fault.linePos?.[0].line ?? 1}`);
  const raw: unknown = document.toJS();
  if (typeof raw !== 'object' || raw === null) throw new Error(`kubeconfig ${path} is not a YAML mapping`);
  return raw;
}

/** Picks a context by kubectl's rule for several files: the first to define a name wins. */
export function identityFrom(files: KubeconfigFile[], wanted: string | undefined): Identity {
  const configs = files.map((file) => {
    const raw = parse(file);
    const beside = (path: string | undefined): string | undefined => path && resolve(dirname(file.path), path);
    return {
      current: raw['current-context'],
      contexts: newContexts(raw.contexts),
      clusters: newClusters(raw.clusters).map((cluster) => ({ ...cluster, caFile: beside(cluster.caFile) })),
      users: newUsers(raw.users).map((user, index) => {
        const exec = user.exec as { command?: string } | undefined;
        return {
          ...user,
          certFile: beside(user.certFile),
          keyFile: beside(user.keyFile),
          exec: exec?.command?.includes('/') ? { ...exec, command: beside(exec.command) } : exec,
          // The library looks for `token-file`, which is not the key that Kubernetes uses.
          tokenFile: beside(raw.users?.[index]?.user?.tokenFile),
        };
      }),
    };
  });
  const where = `kubeconfig ${files.map((file) => file.path).join(', ')}`;
  const find = <T extends { name: string }>(kind: string, entries: T[], name: string): T => {
    const entry = entries.find((candidate) => candidate.name === name);
    if (!entry) throw new Error(`${where} has no ${kind} "${name}"`);
    return entry;
  };

  const name = wanted ?? configs.find((config) => config.current)?.current;
  if (!name) throw new Error(`${where} has no current-context`);
  const contexts = configs.flatMap((config) => config.contexts);
  const clusters = configs.flatMap((config) => config.clusters);
  const users = configs.flatMap((config) => config.users);
  const context = find('context', contexts, name);
  const user = context.user ? find('user', users, context.user) : undefined;
  return {
    cluster: find('cluster', clusters, context.cluster),
    user: user ?? { name: '' },
    tokenFile: user?.tokenFile,
    namespace: context.namespace ?? 'default',
  };
}
