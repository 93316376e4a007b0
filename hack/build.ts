// Bundles the controller into the one file that package.json names as its bin.
// `--shebang` replaces the first line, for images that have no /usr/bin/env.
import { chmodSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import { parseArgs } from 'node:util';
import { deflateRawSync } from 'node:zlib';
import { build, type Plugin } from 'esbuild';
import manifest from '../package.json' with { type: 'json' };

interface Bundle {
  code: string;
  /** The source files that have code in it, so none that was tree-shaken away. */
  files: string[];
}

/** The licence texts of the packages in these folders. */
function licences(folders: string[]): string {
  return folders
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

/** The files in each bundle that is kept as text, under the name that it has in the outer one. */
const nested = new Map<string, string[]>();

async function bundle(entryPoint: string, plugins: Plugin[] = []): Promise<Bundle> {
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
  const files = Object.values(metafile.outputs)
    .flatMap(({ inputs }) => Object.entries(inputs))
    .flatMap(([file, { bytesInOutput }]) => (bytesInOutput > 0 ? (nested.get(file) ?? file) : []));
  return { code: outputFiles.map((file) => file.text).join(''), files };
}

/** What `import()` loads is half of the code and seldom used. Kept deflated, it costs a start no time and little memory. */
const parsedOnUse: Plugin = {
  name: 'parsed-on-use',
  setup(builder) {
    builder.onResolve({ filter: /./ }, ({ kind, path, importer }) =>
      kind === 'dynamic-import'
        ? { path, namespace: 'text', pluginData: createRequire(importer).resolve(path) }
        : undefined,
    );
    builder.onLoad({ filter: /./, namespace: 'text' }, async ({ path, pluginData }) => {
      const { code, files } = await bundle(pluginData as string);
      nested.set(`text:${path}`, files);
      const packed = `Buffer.from('${deflateRawSync(code).toString('base64')}', 'base64')`;
      const text = `require('node:zlib').inflateRawSync(${packed}).toString()`;
      return { contents: `new Function('module', 'exports', 'require', ${text})(module, exports, require);` };
    });
  },
};

/** Its index loads a push gateway, summaries and OpenTelemetry too. To import anything that is not here fails the build. */
const PROM_CLIENT = `
  export { default as Counter } from './lib/counter.js';
  export { default as Gauge } from './lib/gauge.js';
  export { default as Histogram } from './lib/histogram.js';
  export { default as Registry } from './lib/registry.js';
  export { exponentialBuckets } from './lib/bucketGenerators.js';`;

const leanPromClient: Plugin = {
  name: 'lean-prom-client',
  setup(builder) {
    builder.onLoad({ filter: /prom-client.index\.js$/ }, ({ path }) => ({
      contents: PROM_CLIENT,
      resolveDir: dirname(path),
    }));
  },
};

const main = await bundle('ccm/main.ts', [parsedOnUse, leanPromClient]);
const code = `#!${values.shebang}\n${main.code}`;
// One such character, which esbuild leaves in a regular expression, doubles the memory that the source takes.
const wide = /[\u0080-\uffff].{0,40}/.exec(code.slice(code.indexOf('\n')));
if (wide) throw new Error(`The bundle is not ASCII: ${wide[0]}`);

mkdirSync('dist', { recursive: true });
// Renamed into place, so a process that starts during a build never reads half a file.
const draft = `${outfile}.${String(process.pid)}`;
writeFileSync(draft, code);
chmodSync(draft, 0o755);
renameSync(draft, outfile);

const packages = [
  ...new Set(main.files.flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? [])),
].sort();
writeFileSync('dist/THIRD-PARTY-LICENSES.txt', licences(packages));
// The SBOM of a release is made from this list.
writeFileSync('dist/bundled-packages.json', JSON.stringify(packages));
