import { expect } from 'chai';
import { BehaviorSubject, EMPTY, Subject } from 'rxjs';
import { mergeLasting } from '../../../informers/merge.ts';

describe('mergeLasting', () => {
  it('passes on every source, also past one that has ended, and lets go of all', () => {
    const [first, second, seen] = [new BehaviorSubject('a'), new Subject<string>(), [] as string[]];
    const subscription = mergeLasting(EMPTY, first, second).subscribe((value) => seen.push(value));
    second.next('b');
    first.next('c');
    subscription.unsubscribe();
    expect(seen).to.eql(['a', 'b', 'c']);
    expect([first.observed, second.observed]).to.eql([false, false]);
  });

  it("ends with a source's error, and lets go of the others", () => {
    const [failing, other, errors] = [new Subject(), new Subject(), [] as unknown[]];
    mergeLasting(failing, other).subscribe({ error: (error) => errors.push(error) });
    failing.error('broken');
    expect(errors).to.eql(['broken']);
    expect(other.observed).to.equal(false);
  });
});
