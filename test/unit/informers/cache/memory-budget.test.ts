import { expect } from 'chai';
import { MemoryBudget } from '../../../../informers/cache/memory-budget.ts';

describe('a memory budget', () => {
  const item = (name) => ({ name, uid: name, resourceVersion: '1' });
  const setUp = () => {
    const exceeded = [];
    const budget = new MemoryBudget({ total: 1 << 20, most: { nodes: 2 }, exceeded: (kind) => exceeded.push(kind) });
    return { exceeded, of: (plural) => budget.allowance({ plural } as never) };
  };

  it('names the kind of which there are too many, while it is still being listed', () => {
    const { exceeded, of } = setUp();
    const [nodes, pods] = [of('nodes'), of('pods')];
    for (const name of 'abc') pods.listed(item(name));
    for (const name of 'ab') nodes.listed(item(name));
    expect(exceeded).to.eql([]);
    nodes.listed(item('c'));
    expect(exceeded).to.eql(['nodes']);
  });

  it('counts what is held now, and a list apart from what it replaces', () => {
    const { exceeded, of } = setUp();
    const nodes = of('nodes');
    for (const name of 'ab') nodes.swapped(undefined, item(name));
    nodes.swapped(item('a'), undefined);
    nodes.swapped(undefined, item('c'));
    nodes.newList();
    for (const name of 'bc') nodes.listed(item(name));
    expect(exceeded).to.eql([]);
    nodes.swapped(undefined, item('d'));
    expect(exceeded).to.eql(['nodes']);
  });
});
