import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { parse } from 'yaml';
import manifest from '../../../package.json' with { type: 'json' };
import { Sandbox } from '../../../hack/lab/sandbox.ts';
import { need } from '../../support/programs.ts';
import { ROOT } from './outside.ts';

const FOLDER = join(ROOT, '.github/workflows');
const workflow = (name: string) => parse(readFileSync(join(FOLDER, name), 'utf8'));

describe('the GitHub workflows', () => {
  it('pass actionlint, and their scripts shellcheck', async function () {
    const [actionlint, shellcheck] = [await need(this, 'actionlint'), await need(this, 'shellcheck')];
    const sandbox = new Sandbox();
    const files = readdirSync(FOLDER).map((name) => join(FOLDER, name));
    const lint = sandbox.spawn(actionlint, [`-shellcheck=${shellcheck}`, ...files], { cwd: ROOT });
    expect(await lint.outcome().finally(() => sandbox.close())).to.include({ stdout: '', code: 0 });
  });

  it("run .ci/run on the oldest Node.js and on the image's", () => {
    const { strategy, steps } = workflow('ci.yaml').jobs.check;
    const shipped = /RUNTIME_IMAGE=node:(\d+)/.exec(readFileSync(join(ROOT, 'Dockerfile'), 'utf8'))![1];
    expect(strategy.matrix.node).to.eql([manifest.engines.node.replace('>=', ''), shipped]);
    expect(steps.at(-1)).to.eql({ run: '.ci/run' });
  });

  it('publish only for a tag, and only after those checks', () => {
    const { on, jobs } = workflow('release.yaml');
    expect(on).to.eql({ push: { tags: ['v*'] } });
    expect(jobs[jobs.publish.needs]).to.eql({ uses: './.github/workflows/ci.yaml' });
  });
});
