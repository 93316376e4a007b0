// Bundles the controller into the one file that package.json names as its bin.
// `--shebang` replaces the first line, for images that have no /usr/bin/env.
import { chmodSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { build } from 'esbuild';
import manifest from '../package.json' with { type: 'json' };

/** The licence texts of the packages whose code is in the bundle. */
function licences(inputs: string[]): string {
  const packages = new Set(inputs.flatMap((input) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(input) ?? []));
  return [...packages]
    .sort()
    .map((folder) => {
      const texts = readdirSync(folder)
        .filter((file) => /^(licen[cs]e|notice)/i.test(file))
        .map((file) => readFileSync(`${folder}/${file}`, 'utf8'));
      return [`== ${folder.replace(/^.*node_modules\//, '')}`, ...texts].join('\n\n');
    })
    .join('\n\n');
}

const { values } = parseArgs({ options: { shebang: { type: 'string', default: '/usr/bin/env node' } } });
const outfile = manifest.bin['kubevirt-cloud-controller-manager'];

const { outputFiles, metafile } = await build({
  entryPoints: ['ccm/main.ts'],
  outfile,
  write: false,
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
  banner: { js: `#!${values.shebang}` },
  logLevel: 'warning',
});

const code = outputFiles.map((file) => file.text).join('');
// One such character, which esbuild leaves in a regular expression, doubles the memory that the source takes.
const wide = /[\u0080-\uffff].{0,40}/.exec(code.slice(code.indexOf('\n')));
if (wide) throw new Error(`The bundle is not ASCII: ${wide[0]}`);

mkdirSync('dist', { recursive: true });
// Renamed into place, so a process that starts during a build never reads half a file.
const draft = `${outfile}.${String(process.pid)}`;
writeFileSync(draft, code);
chmodSync(draft, 0o755);
renameSync(draft, outfile);
writeFileSync('dist/THIRD-PARTY-LICENSES.txt', licences(Object.keys(metafile.inputs)));
