import { appendFileSync, existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { Version } from '@cyclonedx/cyclonedx-library/Spec';
import { JsonStrictValidator } from '@cyclonedx/cyclonedx-library/Validation';
import { expect } from 'chai';
import { parse } from 'yaml';
import manifest from '../../../package.json' with { type: 'json' };
import { Sandbox } from '../../../hack/lab/sandbox.ts';
import { need } from '../../support/programs.ts';
import { checkout, linkModules, NAME, ROOT, sh } from './outside.ts';

const VERSION = '9.8.7-rc.1';
const IMAGE = 'registry.example:5000/team/kubevirt-ccm';

const read = (...path: string[]) => readFileSync(join(...path), 'utf8');
/** Each Chart.yaml directly under deploy/. */
const charts = (root: string) =>
  readdirSync(join(root, 'deploy'))
    .filter((name) => existsSync(join(root, 'deploy', name, 'Chart.yaml')))
    .map((name) => parse(read(root, 'deploy', name, 'Chart.yaml')));

describe('the charts in the checkout', () => {
  it('have the version of package.json', () => {
    expect(charts(ROOT)).not.to.have.length(0);
    for (const { name, version, appVersion = version } of charts(ROOT)) {
      expect([version, appVersion], name).to.eql([manifest.version, manifest.version]);
    }
  });
});

describe('npm run release', function () {
  this.timeout(600_000);
  let sandbox: Sandbox;
  let source: string;
  let out: string;
  let helm: string;
  const inSource = (script: string) => sh(sandbox, source, script);
  const inRelease = (script: string) => sh(sandbox, out, script);

  before('release a copy, with a new version in package.json alone', async function () {
    helm = await need(this, 'helm');
    sandbox = new Sandbox();
    source = linkModules(checkout(sandbox));
    out = join(source, 'dist/release');
    sandbox.write('checkout/package.json', JSON.stringify({ ...manifest, version: VERSION }));
    sandbox.write('checkout/dist/release/left-over.tgz', '');
    sandbox.write('checkout/deploy/linked/Chart.yaml', 'apiVersion: v2\nname: linked\nversion: 0.0.1 # kept\n');
    symlinkSync('../chart/values.yaml', join(source, 'deploy/linked/values.yaml'));
    // esbuild reads this package, and then drops all of it.
    appendFileSync(join(source, 'ccm/main.ts'), "import { integer } from 'fast-check';\n");
    await inSource(`npm run release -- --tag v${VERSION} --image ${IMAGE}`);
  });

  after(() => sandbox?.close());

  it('makes the package, each chart and the SBOM, with their checksums and nothing else', async () => {
    const files = [
      `kubevirt-ccm-${VERSION}.npm.tgz`,
      `kubevirt-ccm-${VERSION}.cdx.json`,
      ...charts(source).map(({ name }) => `${name}-${VERSION}.tgz`),
    ];
    expect(readdirSync(out)).to.have.members([...files, 'SHA256SUMS']);
    const checked = await inRelease('sha256sum --check --strict SHA256SUMS');
    expect(checked.trim().split('\n')).to.have.members(files.map((file) => `${file}: OK`));
  });

  it('gives its version to the executable, the charts and their image', async () => {
    await inRelease(`npm install --global --prefix ${sandbox.dir}/global ./*.npm.tgz`);
    expect(await inRelease(`${sandbox.dir}/global/bin/${NAME} --version`)).to.equal(`kubevirt-ccm ${VERSION}\n`);
    for (const { name } of charts(source)) {
      const packed = parse(await inRelease(`${helm} show chart ${name}-${VERSION}.tgz`));
      expect(packed).to.include({ name, version: VERSION, appVersion: VERSION });
    }
    const rendered = await inRelease(`${helm} template blue kubevirt-ccm-${VERSION}.tgz --set clusterName=blue`);
    expect(rendered).to.include(`image: "${IMAGE}:${VERSION}"`);
  });

  it('packs the file that a link names, and does not edit it in the checkout', async () => {
    expect(parse(await inRelease(`${helm} show values linked-${VERSION}.tgz`)).image.repository).to.equal(IMAGE);
    expect(read(source, 'deploy/chart/values.yaml')).to.equal(read(ROOT, 'deploy/chart/values.yaml'));
  });

  it('lists in a valid SBOM the packages that have code in the bundle, and no others', async () => {
    const text = read(out, `kubevirt-ccm-${VERSION}.cdx.json`);
    expect(await new JsonStrictValidator(Version.v1dot6).validate(text)).to.equal(null);
    const { metadata, components } = JSON.parse(text);
    expect(metadata.component).to.include({ name: 'kubevirt-ccm', version: VERSION });

    const grpc = manifest.devDependencies['@grpc/grpc-js'];
    expect(components.map(({ purl }: { purl: string }) => purl)).to.include(`pkg:npm/%40grpc/grpc-js@${grpc}`);
    const names = components.map(({ name }: { name: string }) => name);
    // Imported directly, by another package, and on demand.
    expect(names).to.include.members(['zod', 'tslib', 'selfsigned']);
    for (const absent of ['fast-check', 'pure-rand', 'mocha', 'esbuild']) expect(names).not.to.include(absent);
    const licensed = [...read(source, 'dist/THIRD-PARTY-LICENSES.txt').matchAll(/^== (\S+)$/gm)];
    expect(new Set(licensed.map(([, name]) => name))).to.eql(new Set(names));
  });

  it('refuses a tag of another version and an image with a tag, and keeps the last release', async () => {
    const refusal = (flags: string) => inSource(`npm run release -- ${flags}`).catch((error) => error.message);
    expect(await refusal('--tag v9.8.7')).to.include(`The tag is v9.8.7, but the version in package.json needs`);
    expect(await refusal(`--image ${IMAGE}:latest`)).to.include('with no tag or digest');
    await inRelease('sha256sum --check SHA256SUMS');
  });

  it('has npm version write a new number into each chart', async () => {
    await inSource('npm version 9.9.0 --no-git-tag-version');
    for (const { name, version, appVersion = version } of charts(source)) {
      expect([version, appVersion], name).to.eql(['9.9.0', '9.9.0']);
    }
    expect(read(source, 'deploy/linked/Chart.yaml')).to.equal('apiVersion: v2\nname: linked\nversion: 9.9.0 # kept\n');
  });
});
