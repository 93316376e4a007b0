import { expect } from 'chai';
import { NEVER, Subject, throwError } from 'rxjs';
import { parseArguments } from '../../../../ccm/config/arguments.ts';
import { profileSettings } from '../../../../ccm/config/fleet-settings.ts';
import { parseFleetConfig } from '../../../../ccm/config/fleet.ts';
import { profileSchema } from '../../../../ccm/config/profile.ts';
import { CONTROLLER_NAMES } from '../../../../ccm/controllers/all.ts';
import { PROFILE_LABEL, trimCluster } from '../../../../ccm/fleet/cluster.ts';
import { FairShare } from '../../../../ccm/fleet/fair-share.ts';
import { FirstLists } from '../../../../ccm/fleet/first-lists.ts';
import { Member } from '../../../../ccm/fleet/member.ts';
import { Removals } from '../../../../ccm/fleet/removals.ts';
import type { Shared } from '../../../../ccm/fleet/session.ts';
import { runController } from '../../../../ccm/runtime/controller.ts';
import { Metrics } from '../../../../ccm/telemetry/metrics.ts';
import { sleep } from '../../../../informers/clock.ts';
import { testContext } from '../../support/context.ts';
import { FakeApi } from '../../support/fake-api.ts';

const cluster = trimCluster({
  metadata: { name: 'blue', namespace: 'team-a', uid: 'u', labels: { [PROFILE_LABEL]: 'default' } },
});
const { flags } = parseArguments([], CONTROLLER_NAMES, () => undefined);

/** As much of a fleet as comes before and after a session. */
function setUp(infra: object) {
  const context = testContext();
  const api = new FakeApi(context.clock);
  const warned: string[] = [];
  const shared = {
    ...context,
    infra: Object.assign(infra, {
      machinesOf: () => ({ caches: [], changes: NEVER, labelled: () => [], hosts: () => [] }),
      api,
    }),
    firstLists: new FirstLists([]),
    healthChanges: new Subject(),
    settings: { ...parseFleetConfig(''), forTenant: (profile, tenant) => profileSettings(flags, profile, tenant) },
    infraShare: { for: () => api },
    metrics: new Metrics({ version: 'test', metrics: [] }),
    starts: new FairShare({ slots: 1, each: 1, clock: context.clock }),
    recorders: { for: () => ({ warning: (_, { reason }) => warned.push(reason) }) },
    effects: { through: (same) => same },
  };
  return { ...context, api, warned, shared: shared as unknown as Shared };
}

describe('a member of the fleet', () => {
  const bug = () => expect.fail('a bug');
  const enrolment = { state: 'Enrolled', profile: profileSchema.parse({}) } as const;

  for (const [where, broken] of Object.entries({
    'its own steps': bug,
    'a subscription': () => throwError(() => new Error('a bug')),
  })) {
    it(`is started again after a bug in ${where}, before any session`, async () => {
      const infra = { sightingsOf: broken as () => unknown };
      const { shared, clock, signal, warned } = setUp(infra);
      const member = new Member(shared, { cluster, enrolment, after: Promise.resolve(), signal });
      await clock.tick();
      expect(member.state).to.equal('TenantFailed');
      infra.sightingsOf = () => NEVER;
      await clock.tick(1000);
      expect(warned).to.eql(['TenantFailed', 'SecretMissing']);
      member.stop();
      await member.ended;
      expect(clock.timers()).to.equal(0);
    });
  }
});

describe("a deleted Cluster's load balancers", () => {
  for (const remade of [false, true]) {
    it(remade ? 'stay if it is made again while the 404 is on its way' : 'go after a 404', async () => {
      let removed = false;
      const { shared, api, clock, signal } = setUp({
        leftovers: {
          async removeAll() {
            removed = true;
            return 0;
          },
        },
      });
      const resource = { group: 'cluster.x-k8s.io', version: 'v1', plural: 'clusters' };
      const changes = new Subject();
      const removals = new Removals(shared, { resource, changes } as never);
      runController(removals, { ...shared, name: 'removal', workers: 1, meter: shared.metrics, signal });
      api.intercept = () => sleep(clock, 100, signal);
      changes.next({ key: 'team-a/blue', via: 'watch', before: cluster, last: cluster });
      await clock.tick(50);
      if (remade) changes.next({ key: 'team-a/blue', via: 'watch', after: cluster });
      await clock.tick(100);
      expect([api.requests.length, removed]).to.eql([1, !remade]);
    });
  }
});
