import { dirname, join } from 'node:path';
import { expect } from 'chai';
import { Sandbox } from '../../../hack/lab/sandbox.ts';
import { useWorld } from '../../support/world.ts';
import { checkout, explainCacheMiss, initializes, linkModules, NAME, sh, waitingNode } from './outside.ts';

describe('outside the checkout', function () {
  this.timeout(600_000);
  const world = useWorld();
  let sandbox: Sandbox;

  beforeEach(() => void (sandbox = new Sandbox()));
  afterEach(() => sandbox.close());

  async function initializesANode(executable: string) {
    const ccm = sandbox.spawn(join(sandbox.dir, executable), await waitingNode(world, sandbox));
    await initializes(world, ccm);
    expect(await ccm.stop()).to.include({ code: 0 });
  }

  it('the package from npm pack initialises a Node', async () => {
    const source = linkModules(checkout(sandbox));
    await sh(sandbox, source, 'npm install --global --prefix ../global "./$(npm pack --silent)"; rm -r ../checkout');
    await sh(sandbox, sandbox.dir, 'global/bin/kubectl-kubevirt_ccm --version');
    await initializesANode(`global/bin/${NAME}`);
  });

  it('the package from a git URL initialises a Node', async () => {
    const git = 'git -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false';
    await sh(sandbox, checkout(sandbox), `git init -q; git add -A; ${git} commit -q --no-verify -m test`);
    const project = dirname(sandbox.write('project/package.json', '{}'));
    await sh(sandbox, project, 'npm install "git+file://${PWD%/*}/checkout"; rm -rf ../checkout').catch(
      explainCacheMiss,
    );
    await initializesANode(`project/node_modules/.bin/${NAME}`);
  });
});
