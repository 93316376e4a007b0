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
      ...parseFleetConfig(config ?? ''),
      configured: config !== undefined,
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
      ['outside', 'NamespaceNotAllowed', true],
    ]);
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
