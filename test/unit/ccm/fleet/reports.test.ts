import { expect } from 'chai';
import { NEVER } from 'rxjs';
import { STARTING } from '../../../../ccm/controllers/health/contact.ts';
import { healthOf } from '../../../../ccm/controllers/health/health.ts';
import { Reports } from '../../../../ccm/fleet/reports/controller.ts';
import { testContext } from '../../support/context.ts';

const KEY = 'team-a/blue';

/** The seconds for which a replica that has not read the tenant leaves this report alone. */
async function patienceWith(status: object | undefined) {
  const { clock, signal } = testContext();
  const viewOf = (item: unknown) => ({ changes: NEVER, freshnesses: NEVER, fresh: () => new Map([[KEY, item]]) });
  const member = { since: clock.now(), monitor: { health: { value: healthOf([STARTING]) } } };
  const reports = new Reports({
    shared: { settings: {}, healthChanges: NEVER, clock },
    clusters: viewOf({ profile: 'default' }),
    reports: viewOf(status && { status }),
    members: new Map([[KEY, member]]),
    lease: 'ours',
  } as never);
  const outcome = await reports.reconcile(KEY, { signal } as never);
  return outcome.kind === 'waiting' ? outcome.again! / 1000 : 0;
}

describe('the report of a tenant that has not been read yet', () => {
  it('stays for as long as the largest fleet may take to start', async () => {
    expect(await patienceWith({ health: 'Healthy', lease: 'ours' })).to.equal(120);
  });

  it('is claimed before another shard would say that none selects the Cluster', async () => {
    for (const status of [undefined, { health: 'Healthy', lease: 'theirs' }])
      expect(await patienceWith(status)).to.be.within(1, 4);
  });
});
