import { expect } from 'chai';
import { map, Subject } from 'rxjs';
import { messageOf } from '../../../informers/api/errors.ts';
import { childOf, onAbort } from '../../../informers/clock.ts';
import { contained, onCrash } from '../../../informers/crashes.ts';
import { subscribeUntil } from '../../../informers/until.ts';
import { testContext } from '../support/context.ts';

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
