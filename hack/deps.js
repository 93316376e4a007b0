// Installs the npm packages when they are missing or differ from the lock file. Plain JavaScript, because it runs
// before anything that could compile TypeScript is there.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import process from 'node:process';

const read = (path) => JSON.parse(readFileSync(path, 'utf8'));
const installed = (path, { version }) =>
  existsSync(`${path}/package.json`) && read(`${path}/package.json`).version === version;
const current = Object.entries(read('package-lock.json').packages).every(
  ([path, locked]) => path === '' || locked.optional || installed(path, locked),
);

if (!current) {
  process.stderr.write('Installing npm packages\n');
  const args = ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'];
  process.exit(spawnSync('npm', args, { stdio: ['ignore', 2, 2] }).status ?? 1);
}
