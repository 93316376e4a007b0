import { expect } from 'chai';
import { profileSchema } from '../../../../ccm/config/profile.ts';
import { secretReader } from '../../../../ccm/fleet/secret.ts';
import { Client } from '../../../../informers/api/client.ts';
import { CLUSTER } from '../../support/builders.ts';
import { testContext } from '../../support/context.ts';
import { FakeApi } from '../../support/fake-api.ts';

describe('a Secret that is named after the control plane', () => {
  const { clock, signal } = testContext();
  const api = new FakeApi(clock);
  const put = (name: string, owner?: string, cluster?: string) => {
    const kubeconfig = {
      'current-context': 'c',
      contexts: [{ name: 'c', context: { cluster: 'c' } }],
      clusters: [{ name: 'c', cluster: { server: `https://${name}.invalid` } }],
    };
    const ownerReferences = owner ? [{ name: owner, controller: true }] : [];
    const metadata = { name, namespace: 'a', labels: { [CLUSTER]: cluster }, ownerReferences };
    api.put('secrets', { metadata, data: { value: btoa(JSON.stringify(kubeconfig)) } });
  };
  async function foundFor(name: string) {
    const profile = profileSchema.parse({ kubeconfigSecret: { name: '{controlPlane}-admin-kubeconfig' } });
    const { endpoint, fault } = await secretReader(
      new Client({ api, clock }),
      { namespace: 'a', name },
      profile,
    )(signal);
    return endpoint?.target.server ?? fault.message;
  }
  put('blue-kubeconfig', 'blue-x7k2p', 'blue');
  put('blue-x7k2p-admin-kubeconfig', 'blue-x7k2p');
  put('orphan-kubeconfig', undefined, 'orphan');

  it("is found through the Cluster's own", async () => {
    expect(await foundFor('blue')).to.equal('https://blue-x7k2p-admin-kubeconfig.invalid');
  });

  it('is never given to a Cluster that is named to fit it', async () => {
    expect(await foundFor('blue-x7k2p')).to.equal('The Secret blue-x7k2p-kubeconfig does not exist');
    expect(await foundFor('blue-x7k2p-admin')).to.include("lacks this Cluster's label");
  });

  it('is not guessed', async () => expect(await foundFor('orphan')).to.include('{controlPlane} is not known'));
});
