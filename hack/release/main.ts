// Makes the files of a release in dist/release: the package, the charts, the SBOM and their checksums.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { Programs } from '../lab/programs.ts';
import { chartFolders, packChart } from './charts.ts';
import { sbom } from './sbom.ts';

const OUT = 'dist/release';
const DRAFT = `${OUT}.draft`;
const { name, version } = manifest;

interface Options {
  image?: string;
  tag?: string;
}

function check({ image, tag }: Options): void {
  // No build metadata: an image's tag cannot hold a plus sign.
  if (!/^\d+\.\d+\.\d+(-[\dA-Za-z.-]+)?$/.test(version)) {
    throw new Error(`The version in package.json must be like 1.2.3 or 1.2.3-rc.1, not ${version}`);
  }
  if (tag !== undefined && tag !== `v${version}`) {
    throw new Error(`The tag is ${tag}, but the version in package.json needs v${version}`);
  }
  if (image !== undefined && !/^[a-z\d][a-z\d._-]*(:\d+)?(\/[a-z\d][a-z\d._-]*)+$/.test(image)) {
    throw new Error(`--image must be REGISTRY/NAME, in lower case and with no tag or digest, not "${image}"`);
  }
}

/** In the format of sha256sum. */
function checksums(folder: string): string {
  const sum = (file: string): string =>
    createHash('sha256')
      .update(readFileSync(join(folder, file)))
      .digest('hex');
  return readdirSync(folder)
    .sort()
    .map((file) => `${sum(file)}  ${file}\n`)
    .join('');
}

async function release(options: Options): Promise<void> {
  check(options);
  const helm = await new Programs().require('helm');
  rmSync(DRAFT, { recursive: true, force: true });
  mkdirSync(DRAFT, { recursive: true });

  // Built here, since npm can be set to run no scripts, and would then pack an old bundle.
  execFileSync(process.execPath, ['--import', 'tsx', 'hack/build.ts']);
  execFileSync('npm', ['pack', '--ignore-scripts', '--loglevel=error', `--pack-destination=${DRAFT}`]);
  // npm's own name for the package is also Helm's for the main chart.
  renameSync(join(DRAFT, `${name}-${version}.tgz`), join(DRAFT, `${name}-${version}.npm.tgz`));
  for (const folder of chartFolders()) packChart(folder, { helm, version, image: options.image, destination: DRAFT });
  const bundled = JSON.parse(readFileSync('dist/bundled-packages.json', 'utf8')) as string[];
  writeFileSync(join(DRAFT, `${name}-${version}.cdx.json`), `${JSON.stringify(sbom(bundled), null, 2)}\n`);
  writeFileSync(join(DRAFT, 'SHA256SUMS'), checksums(DRAFT));

  // Replaced whole, so the folder never holds half a release, or parts of two.
  rmSync(OUT, { recursive: true, force: true });
  renameSync(DRAFT, OUT);
  for (const file of readdirSync(OUT)) console.log(join(OUT, file));
}

const command = new Command('npm run release --')
  .description(`Makes the files of release ${version} in ${OUT}. It publishes nothing.`)
  .option('--image <repository>', "where the image will be published: the charts' default image.repository")
  .option('--tag <tag>', 'fail unless this git tag names the version')
  .parse();
await release(command.opts()).catch((error: unknown) => command.error((error as Error).message));
