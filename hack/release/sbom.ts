import { readFileSync } from 'node:fs';
import { join } from 'node:path';

interface Manifest {
  name: string;
  version: string;
  license?: unknown;
}

interface Component {
  type: 'application' | 'library';
  'bom-ref': string;
  name: string;
  version: string;
  purl: string;
  licenses: [{ expression: string }];
}

function component(type: Component['type'], folder: string): Component {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8')) as Manifest;
  if (typeof license !== 'string') throw new Error(`${name} is in the bundle, and its package.json names no licence`);
  const purl = `pkg:npm/${name.replace('@', '%40')}@${encodeURIComponent(version)}`;
  return { type, 'bom-ref': purl, name, version, purl, licenses: [{ expression: license }] };
}

/** A CycloneDX document of this package and those in `folders`. It has no date, so the same source gives the same one. */
export function sbom(folders: string[]): object {
  const product = component('application', '.');
  // One version of a package can be installed in several folders.
  const libraries = new Map(folders.map((folder) => component('library', folder)).map((one) => [one.purl, one]));
  return {
    bomFormat: 'CycloneDX',
    specVersion: '1.6',
    version: 1,
    metadata: { component: product },
    components: [...libraries.values()],
    dependencies: [{ ref: product.purl, dependsOn: [...libraries.keys()] }],
  };
}
