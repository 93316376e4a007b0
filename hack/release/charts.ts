import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { isScalar, parseDocument } from 'yaml';

/** The folders of the charts that are released. Those deeper down are examples. */
export function chartFolders(): string[] {
  return readdirSync('deploy')
    .map((name) => join('deploy', name))
    .filter((folder) => existsSync(join(folder, 'Chart.yaml')));
}

/** Replaces a value where a YAML file has it, and leaves every other byte alone. */
function replaceValue(file: string, path: string[], value: string): void {
  if (!existsSync(file)) return;
  const text = readFileSync(file, 'utf8');
  const node = parseDocument(text).getIn(path, true);
  if (isScalar(node) && node.range)
    writeFileSync(file, text.slice(0, node.range[0]) + value + text.slice(node.range[1]));
}

export function stampChart(folder: string, version: string): void {
  for (const key of ['version', 'appVersion']) replaceValue(join(folder, 'Chart.yaml'), [key], version);
}

export interface Packing {
  helm: string;
  version: string;
  /** The default of `image.repository`. */
  image?: string;
  destination: string;
}

export function packChart(folder: string, { helm, version, image, destination }: Packing): void {
  // Charts share files by symbolic links, through which an edit would reach the checkout.
  const copy = join(destination, basename(folder));
  execFileSync('cp', ['-RL', folder, copy]);
  if (image) replaceValue(join(copy, 'values.yaml'), ['image', 'repository'], image);
  execFileSync(helm, ['package', copy, `--version=${version}`, `--app-version=${version}`, '-d', destination]);
  rmSync(copy, { recursive: true });
}
