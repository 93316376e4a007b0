import { expect } from 'chai';
import { map, NEVER, Subject } from 'rxjs';
import { Metrics } from '../../../ccm/telemetry/metrics.ts';
import { Tenant, TENANT_METRICS } from '../../../ccm/tenant/tenant.ts';
import { Away, messageOf } from '../../../informers/api/errors.ts';
import { childOf, onAbort, sleep } from '../../../informers/clock.ts';
import { contained, onCrash } from '../../../informers/crashes.ts';
import { subscribeUntil } from '../../../informers/until.ts';
import { HostPoller } from '../../../providers/kubevirt/instances/host-poller.ts';
import { testContext } from '../support/context.ts';
import { virtualTenant } from '../support/tenant.ts';

const bug = (where: string) => () => {
  throw new Error(where);
};

describe('an exception', () => {
  it('goes to the owner of the signal that it was thrown under, and others go on', () => {
    const { signal } = testContext();
    const [tenant, neighbour] = [childOf(signal), childOf(signal)];
    const caught: string[] = [];
    onCrash(tenant.signal, (error) => caught.push(messageOf(error)));
    const term = childOf(tenant.signal);
    const shared = new Subject<number>();
    const heard: number[] = [];
    subscribeUntil(term.signal, shared, bug('subscriber'));
    subscribeUntil(term.signal, shared.pipe(map(bug('operator'))), () => undefined);
    subscribeUntil(neighbour.signal, shared, (value) => heard.push(value));
    onAbort(term.signal, bug('clean-up'));

    shared.next(1);
    term.abort();
    expect([caught, heard]).to.eql([['subscriber', 'operator', 'clean-up'], [1]]);
  });

  it('is thrown on where there is no owner', () => {
    expect(() => contained(testContext().signal, bug('alone'))).to.throw('alone');
  });
});

describe("a bug in a tenant's", () => {
  function owned() {
    const context = testContext();
    const caught: string[] = [];
    onCrash(context.signal, (error) => caught.push(messageOf(error)));
    return { context, caught };
  }

  it('connection goes to its owner, though the connection outlives the tenant', () => {
    const { context, caught } = owned();
    const { served, tenant } = virtualTenant();
    const connect = (signal: AbortSignal) => {
      contained(signal, bug('connection'));
      return tenant;
    };
    const meter = new Metrics({ version: 'test', metrics: TENANT_METRICS });
    new Tenant({ ...context, settings: served.settings, infra: served.infra, meter, connect });
    expect(caught).to.eql(['connection']);
  });

  it('read of a host after an outage goes to its owner', async () => {
    const { context, caught } = owned();
    const all = [{ host: 'h1' }];
    const vmis = { changes: NEVER, values: () => all, by: () => all };
    const read = () => Promise.reject(new Away('away', sleep(context.clock, 100, context.signal)));
    new HostPoller({ ...context, vmis: vmis as never, isOurs: () => true, read }).enable(true);
    vmis.by = bug('again');
    await context.clock.tick(100);
    expect(caught).to.eql(['again']);
  });
});
