import { spawnSync } from 'node:child_process';
import { realpathSync } from 'node:fs';
import { basename, delimiter, dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import type { Sandbox } from '../lab/sandbox.ts';

/** A script as one file in the sandbox, so that it starts without a TypeScript loader. */
export function bundled(sandbox: Sandbox, script: URL, format: 'cjs' | 'esm'): string {
  const outfile = sandbox.write(`${basename(script.pathname, '.ts')}.${format === 'esm' ? 'mjs' : 'cjs'}`, '');
  buildSync({ entryPoints: [fileURLToPath(script)], bundle: true, platform: 'node', format, outfile });
  return outfile;
}

/**
 * Makes this Node.js the one for everything: the floor runs in this process, and a controller finds it on PATH.
 * Under any other, it starts this script again and exits as that does.
 */
export function runUnder(node: string): void {
  process.env.PATH = [dirname(node), process.env.PATH].join(delimiter);
  if (realpathSync(node) === realpathSync(process.execPath)) return;
  // The last --node counts, and this one cannot be a wrapper that leads to yet another program.
  const real = spawnSync(node, ['-p', 'process.execPath'], { encoding: 'utf8' });
  if (real.status !== 0) throw new Error(`${node} does not run as Node.js`);
  const args = [...process.execArgv, ...process.argv.slice(1), `--node=${real.stdout.trim()}`];
  process.exit(spawnSync(node, args, { stdio: 'inherit' }).status ?? 1);
}
