import { expect } from 'chai';
import { ZONE } from '../../../hack/lab/hosts.ts';
import { pod } from '../../../hack/lab/pods.ts';
import { useWorld } from '../../support/world.ts';
import { fleetScene, runFleet } from '../fleet/scene.ts';

describe('stranded work in a fleet', () => {
  const world = useWorld();

  it('is not looked for past memoryBudget, and the tenant is served all the same', async () => {
    const { blue } = await fleetScene(world);
    for (const name of ['p', 'q']) {
      const labels = Object.fromEntries(Array.from({ length: 3000 }, (_, index) => [`key${index}`, name.repeat(63)]));
      await blue.api.pods('default').create(pod(name, { nodeSelector: { [ZONE]: 'z' } }, { labels }));
    }
    const [fleet] = await Promise.all([
      runFleet(world, { profiles: { default: { memoryBudget: '1Mi' } } }),
      blue.enrol(),
    ]);
    await blue.joins('w1');
    expect((await fleet.waitForLog('Too much to look for stranded work')).cause).to.include('memoryBudget');
    await blue.joins('w2');
    expect(fleet.logs('Stopped leading')).to.eql([]);
  });
});
