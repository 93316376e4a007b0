import { readFileSync } from 'node:fs';
import { decodeText } from '../text.ts';
import type { KubeconfigText } from './kubeconfig.ts';

/** Why a file cannot be read, and what mends it. */
export function explain({ code }: NodeJS.ErrnoException): string {
  if (code === 'ENOENT') return 'does not exist (ENOENT)';
  if (code === 'EISDIR') return 'is a folder (EISDIR); a mounted Secret has a file in it for each key';
  if (code !== 'EACCES' && code !== 'EPERM') return `cannot be read (${String(code)})`;
  return (
    `cannot be read by user ${String(process.getuid?.())} (${code}); ` +
    "in a Pod, set securityContext.fsGroup, or the volume's defaultMode to 0444"
  );
}

/** `what` is the word for the file in a message. */
export function readCredentialFile(what: string, path: string): string {
  try {
    return decodeText(readFileSync(path));
  } catch (error) {
    throw new Error(`${what} ${path} ${explain(error as NodeJS.ErrnoException)}`, { cause: error });
  }
}

/** Reads the files that exist; as for kubectl, it is enough that one does. */
export function readKubeconfigs(paths: string[]): KubeconfigText[] {
  const files = paths.flatMap((path) => {
    try {
      const text = readCredentialFile('kubeconfig', path);
      return text.trim() ? [{ origin: path, text }] : [];
    } catch (error) {
      if (((error as Error).cause as NodeJS.ErrnoException).code === 'ENOENT') return [];
      throw error;
    }
  });
  if (files.length === 0) throw new Error(`kubeconfig ${paths.join(', ')} is missing or empty`);
  return files;
}
