import { expect } from 'chai';
import { planTargets } from '../../../../ccm/commands/all/targets.ts';
import { progressOn } from '../../../../ccm/commands/progress.ts';
import { parseFleetConfig } from '../../../../ccm/config/fleet.ts';
import { parseSelector } from '../../../../ccm/config/selector.ts';
import { trimCluster } from '../../../../ccm/fleet/cluster.ts';

describe('the tenants of -A', () => {
  const clusterOf = (name: string, profile?: string, namespace = 'a') =>
    trimCluster({ metadata: { name, namespace, labels: profile ? { 'ccm.kubevirt.io/profile': profile } : {} } });
  const clusters = [clusterOf('outside', 'gold', 'b'), clusterOf('gold', 'gold'), clusterOf('own')];
  function plan(config?: string, selector?: string) {
    const selection = {
      fleets: config === undefined ? [] : [parseFleetConfig(config)],
      doubts: [],
      selector: selector === undefined ? undefined : parseSelector(selector),
      forTenant: () => ({}) as never,
    };
    return planTargets(clusters, selection).map(({ cluster, profile, settings, refusal }) => [
      cluster.name,
      refusal?.split(':')[0] ?? profile.kubeconfigSecret.key,
      settings.configured,
    ]);
  }

  it('have the defaults without a fleet config, whichever profile they name', () => {
    expect(plan()).to.eql([
      ['gold', 'value', false],
      ['outside', 'value', false],
    ]);
  });

  it("have their own profile with one, or without the label the default's Secret", () => {
    const config = `profiles:
      gold: { namespaces: [a], kubeconfigSecret: { key: golden } }
      default: { kubeconfigSecret: { key: usual } }`;
    expect(plan(config, '!none')).to.eql([
      ['gold', 'golden', true],
      ['own', 'usual', false],
      ['outside', 'NamespaceNotAllowed', false],
    ]);
  });

  describe('with several fleets', () => {
    const fleetOf = (name: string, profiles: string, selector = '') => ({
      ...parseFleetConfig(`profiles: ${profiles}`),
      deployment: { namespace: 'ccm', name, flags: { 'cluster-selector': parseSelector(selector) } },
    });
    const gold = (key: string) => `{gold: {kubeconfigSecret: {key: ${key}}}}`;
    function ofGold(fleets, doubts = []) {
      const [{ refusal, profile }] = planTargets([clusters[1]], { fleets, doubts, forTenant: () => ({}) as never });
      return refusal ?? profile.kubeconfigSecret.key;
    }

    it('have the profile of the one that serves them', () => {
      const others = [fleetOf('a', '{silver: {}}'), fleetOf('b', gold('wrong'), 'shard=b')];
      expect(ofGold([...others, fleetOf('c', gold('right'), '!shard')])).to.equal('right');
      expect(ofGold([fleetOf('b', gold('only'), 'shard=b')])).to.equal('only');
    });

    it('are refused if two would serve them differently', () => {
      expect(ofGold([fleetOf('a', gold('same')), fleetOf('b', gold('same'))])).to.equal('same');
      expect(ofGold([fleetOf('a', gold('one')), fleetOf('b', gold('two'))])).to.match(/^SeveralFleets: ccm.a, ccm.b /);
    });

    it('are not refused for a profile that a fleet which cannot be read may have', () => {
      expect(ofGold([fleetOf('a', '{silver: {}}')])).to.match(/^UnknownProfile/);
      expect(ofGold([fleetOf('a', '{silver: {}}')], ['forbidden'])).to.equal('value');
    });
  });
});

describe('progress', () => {
  function written(isTTY: boolean, ...texts: string[]) {
    let all = '';
    const progress = progressOn({ isTTY, columns: 11, write: (text) => (all += text) });
    for (const text of texts) progress(text);
    return all;
  }

  it('keeps to one line of a terminal, and takes it away', () => {
    expect(written(true, 'Asked 1 of 200', '')).to.equal('\r\u001b[KAsked 1 of\r\u001b[K');
    expect(written(true, '')).to.equal('');
  });

  it('writes nothing to a pipe', () => expect(written(false, 'Asked 1 of 2', '')).to.equal(''));
});
