import { expect } from 'chai';
import { healthOf } from '../../../../ccm/telemetry/health.ts';
import { trimLauncherPod } from '../../../../providers/kubevirt/launcher-pod.ts';
import { aNode, aVmi, refuse, TAINT } from '../../support/builders.ts';
import { virtualTenant } from '../../support/tenant.ts';

describe('launcher Pods', () => {
  const pod = (networkStatus: string) => ({
    metadata: {
      name: 'virt-launcher-w1-x',
      creationTimestamp: '1970-01-01T00:00:01Z',
      labels: { 'kubevirt.io/created-by': 'u1', 'kubevirt.io/migrationJobUID': 'm1' },
      annotations: { 'kubevirt.io/domain': 'w1', 'k8s.v1.cni.cncf.io/network-status': networkStatus },
    },
    spec: { nodeName: 'h1', containers: [{ name: 'compute', resources: { requests: { cpu: '500m' } } }] },
    status: {
      phase: 'Running',
      hostIP: '192.0.2.1',
      podIP: '10.1.0.1',
      podIPs: [{ ip: '10.1.0.1' }, { ip: 'fd00:0::1' }],
    },
  });

  it('are kept as their VMI, host, phase, migration, addresses and requests', () => {
    expect(trimLauncherPod(pod('[{"ips":["10.1.0.1"]},{"ips":["10.9.0.1/24"]}]'))).to.eql({
      ...{ name: 'virt-launcher-w1-x', uid: '', resourceVersion: '', vmiName: 'w1', vmiUID: 'u1', host: 'h1' },
      ...{ phase: 'Running', deleting: false, migrationUID: 'm1', addresses: ['10.1.0.1', 'fd00::1', '10.9.0.1'] },
      hostAddresses: ['192.0.2.1'],
      createdAt: 1000,
      requests: { cpu: 500, pods: 1000 },
    });
  });

  it('have the address of a user-defined default network first', () => {
    const { addresses } = trimLauncherPod(pod('[{"ips":["10.1.0.1"]},{"ips":["10.9.0.1"],"default":true}]'));
    expect(addresses[0]).to.equal('10.9.0.1');
  });

  it('keep the addresses of their status when the annotation is malformed', () => {
    for (const text of ['{', '{}', '[null,{"ips":7}]']) {
      expect(trimLauncherPod(pod(text)).addresses).to.eql(['10.1.0.1', 'fd00::1']);
    }
  });

  for (const [what, intercept] of [
    ['are forbidden', refuse(403, /\/pods/)],
    ['are never listed', ({ path }) => (path.includes('/pods') ? new Promise(() => undefined) : undefined)],
  ] as const) {
    it(`delay neither readiness nor a join if they ${what}`, async () => {
      const { infra, tenant, served, start } = virtualTenant({ instancesV2: { zoneAndRegionEnabled: false } });
      infra.intercept = intercept;
      infra.put('virtualmachineinstances', aVmi());
      tenant.put('nodes', aNode({ taints: [TAINT] }));
      await start();
      expect(infra.requests.some(({ path }) => /\/pods\?.*kubevirt.io%3Dvirt-launcher/.test(path))).to.equal(true);
      expect(healthOf(served.caches, { longestReconcile: 0 }).readiness()).to.equal(undefined);
      expect(tenant.get('nodes', 'w1').spec.providerID).to.equal('kubevirt://w1');
    });
  }
});
