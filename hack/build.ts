// Bundles the controller into the one file that package.json names as its bin.
// `--shebang` replaces the first line, for images that have no /usr/bin/env.
import { chmodSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { parseArgs } from 'node:util';
import { build, type Plugin } from 'esbuild';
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

const inputs: string[] = [];

async function bundle(entryPoint: string, plugins: Plugin[] = []): Promise<string> {
  const { outputFiles, metafile } = await build({
    entryPoints: [entryPoint],
    plugins,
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
    logLevel: 'warning',
  });
  inputs.push(...Object.keys(metafile.inputs));
  return outputFiles.map((file) => file.text).join('');
}

/** What `import()` loads is half of the code and seldom used. Kept as text, it is not parsed at every start. */
const parsedOnUse: Plugin = {
  name: 'parsed-on-use',
  setup(builder) {
    builder.onResolve({ filter: /./ }, ({ kind, path, importer }) =>
      kind === 'dynamic-import'
        ? { path, namespace: 'text', pluginData: createRequire(importer).resolve(path) }
        : undefined,
    );
    builder.onLoad({ filter: /./, namespace: 'text' }, async ({ pluginData }) => {
      const text = JSON.stringify(await bundle(pluginData as string));
      return { contents: `new Function('module', 'exports', 'require', ${text})(module, exports, require);` };
    });
  },
};

const code = `#!${values.shebang}\n${await bundle('ccm/main.ts', [parsedOnUse])}`;
// One such character, which esbuild leaves in a regular expression, doubles the memory that the source takes.
const wide = /[\u0080-\uffff].{0,40}/.exec(code.slice(code.indexOf('\n')));
if (wide) throw new Error(`The bundle is not ASCII: ${wide[0]}`);

mkdirSync('dist', { recursive: true });
// Renamed into place, so a process that starts during a build never reads half a file.
const draft = `${outfile}.${String(process.pid)}`;
writeFileSync(draft, code);
chmodSync(draft, 0o755);
renameSync(draft, outfile);
writeFileSync('dist/THIRD-PARTY-LICENSES.txt', licences(inputs));
