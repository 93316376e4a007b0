// Bundles the controller into the one file that package.json names as its bin.
// `--shebang` replaces the first line, for images that have no /usr/bin/env.
import { chmodSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { build } from 'esbuild';
import manifest from '../package.json' with { type: 'json' };

const { values } = parseArgs({ options: { shebang: { type: 'string', default: '/usr/bin/env node' } } });
const executable = manifest.bin['kubevirt-cloud-controller-manager'];
// Renamed into place, so a process that starts during a build never reads half a file.
const draft = `${executable}.${String(process.pid)}`;

const { metafile } = await build({
  entryPoints: ['ccm/main.ts'],
  outfile: draft,
  banner: { js: `#!${values.shebang}` },
  metafile: true,
  bundle: true,
  platform: 'node',
  target: 'node20.19',
  format: 'cjs',
  // Under Node.js rxjs resolves to its CommonJS build, from which unused operators cannot be dropped.
  alias: { rxjs: './node_modules/rxjs/dist/esm/index.js' },
  // V8 keeps the source text in memory, so whitespace costs; names stay, for readable stack traces.
  minifyWhitespace: true,
  minifySyntax: true,
  legalComments: 'none',
  lineLimit: 500,
  logLevel: 'warning',
});
chmodSync(draft, 0o755);
renameSync(draft, executable);

/** The folders of the packages that have code in the bundle. The SBOM of a release is made from this list. */
const packages = Object.values(metafile.outputs)
  .flatMap(({ inputs }) => Object.entries(inputs).filter(([, { bytesInOutput }]) => bytesInOutput > 0))
  .flatMap(([file]) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []);
const folders = [...new Set(packages)].sort();
const licences = folders.flatMap((folder) => [
  `== ${folder.replace(/^.*node_modules\//, '')}`,
  ...readdirSync(folder)
    .filter((file) => /^(licen[cs]e|notice)/i.test(file))
    .map((file) => readFileSync(`${folder}/${file}`, 'utf8')),
]);
writeFileSync('dist/THIRD-PARTY-LICENSES.txt', licences.join('\n\n'));
writeFileSync('dist/bundled-packages.json', JSON.stringify(folders));
