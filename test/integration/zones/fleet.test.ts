import { expect } from 'chai';
import { ZONE } from '../../../hack/lab/hosts.ts';
import { pod } from '../../../hack/lab/pods.ts';
import { inParallel } from '../../../hack/lab/wait.ts';
import { useWorld } from '../../support/world.ts';
import { fleetScene, runFleet } from '../fleet/scene.ts';

describe('stranded work in a fleet', () => {
  const world = useWorld();

  it('is not looked for past memoryBudget, and the tenant is served all the same', async () => {
    const { blue } = await fleetScene(world);
    await inParallel(Array(30).keys(), (i) => {
      const labels = Object.fromEntries(
        Array.from({ length: 400 }, (_, index) => [`key${index}`, `${i}`.padEnd(63, 'x')]),
      );
      return blue.api.pods('default').create(pod(`p${i}`, { nodeSelector: { [ZONE]: 'z' } }, { labels }));
    });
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
