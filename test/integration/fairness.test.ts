import { expect } from 'chai';
import { inParallel, until } from '../../hack/lab/wait.ts';
import { useWorld } from '../support/world.ts';
import { QUICK_RENEWALS, renewals } from './scene.ts';

describe("an API server's default priority and fairness", () => {
  const world = useWorld({ defaultSeats: true });

  it('leaves the Lease a seat while a webhook holds up more Nodes than our level has seats', async () => {
    await world.hosts.add('host-a', { zone: 'a' });
    await inParallel(Array(280).keys(), (n) => world.sim.worker(`w${n}`, { host: 'host-a', instant: true }));
    const asked: string[] = [];
    let release: (reason: undefined) => void;
    const released = new Promise<undefined>((resolve) => (release = resolve));
    world.defer(() => release(undefined));
    const decide = ({ name }: { name: string }) => (asked.push(name), released);
    await world.webhook('tenant', { resources: ['nodes'], operations: ['UPDATE'], decide });

    const ccm = await world.start({ args: QUICK_RENEWALS, wait: 'leading' });
    await until(() => asked.length >= 32);
    await renewals(ccm.deployment.users.tenant, 20);
    expect([asked.length, ccm.logs('Stopped leading')]).to.eql([32, []]);
  });
});
