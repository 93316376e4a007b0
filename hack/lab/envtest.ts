import { createHash } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import type { Sandbox } from './sandbox.ts';

export const ENVTEST_INDEX =
  'https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml';

interface Index {
  releases?: Record<string, Record<string, { hash: string; selfLink: string } | undefined>>;
}

async function download(url: string, timeout: number): Promise<Buffer> {
  const response = await fetch(url, { signal: AbortSignal.timeout(timeout) }).catch((error: unknown) => {
    throw new Error(`cannot reach ${url}`, { cause: error });
  });
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  return Buffer.from(await response.arrayBuffer());
}

/** Unpacks the newest envtest release of a minor version, such as 1.34, into `prefix`/bin. */
export async function installEnvtest(sandbox: Sandbox, index: string, minor: string, prefix: string): Promise<void> {
  const platform = `${process.platform}-${process.arch === 'x64' ? 'amd64' : process.arch}`;
  const { releases = {} } = parse((await download(index, 20_000)).toString()) as Index;
  const [release] = Object.keys(releases)
    .filter((version) => version.startsWith(`v${minor}.`) && !version.includes('-'))
    .sort((a, b) => b.localeCompare(a, 'en', { numeric: true }))
    .flatMap((version) => releases[version]?.[`envtest-${version}-${platform}.tar.gz`] ?? []);
  if (!release) throw new Error(`it has no v${minor} for ${platform}`);

  const archive = await download(release.selfLink, 600_000);
  if (createHash('sha512').update(archive).digest('hex') !== release.hash) {
    throw new Error(`${release.selfLink} does not match its SHA-512 checksum`);
  }
  const bin = join(prefix, 'bin');
  mkdirSync(bin, { recursive: true });
  // The programs are under controller-tools/envtest/.
  const file = sandbox.write('envtest.tar.gz', archive);
  await sandbox.spawn('tar', ['-xzf', file, '-C', bin, '--strip-components=2']).output();
}
