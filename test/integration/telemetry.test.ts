import * as grpc from '@grpc/grpc-js';
import { expect } from 'chai';
import { service } from 'grpc-health-check';
import manifest from '../../package.json' with { type: 'json' };
import { LOOPBACK } from '../../hack/lab/ports.ts';
import { eventually, until } from '../../hack/lab/wait.ts';
import { useWorld } from '../support/world.ts';
import { metricIs, useScene } from './scene.ts';

const DELAY = 'node_controller_cloud_provider_taint_removal_delay_seconds';
const OLDEST = 'kubevirt_ccm_oldest_uninitialized_node_age_seconds';
const CONTACT = 'kubevirt_ccm_informer_last_contact_timestamp_seconds';

describe('telemetry', () => {
  const world = useWorld();
  const { moves } = useScene(world);

  it("reports its work under upstream's names and its own, with no series for a Node", async () => {
    // Booted first, so that no Node is seen before its VMI's address, which would add a write.
    const workers = ['worker-1', 'worker-2'];
    for (const name of workers) await world.sim.worker(name, { host: 'host-a' });
    const ccm = await world.start({ wait: 'leading' });
    for (const name of workers) await world.initialized(name);
    await moves('worker-1', 'b');
    await metricIs(ccm, 'kubevirt_ccm_node_resyncs_total', 1);
    await metricIs(ccm, `${DELAY}_count`, 2);
    const metrics = await ccm.metrics();

    const buckets = metrics.samples.filter(({ name }) => name === `${DELAY}_bucket`).map(({ labels }) => labels.le);
    expect(buckets).to.include.members(['0.05', '0.25', '1', '4', '16', '64', '256', '1024']);
    expect(metrics.value('kubevirt_ccm_slowest_taint_removal_seconds')).to.be.above(0);
    expect(metrics.value('leader_election_master_status', { name: 'cloud-controller-manager' })).to.equal(1);
    expect(metrics.value('kubevirt_ccm_build_info', { version: manifest.version })).to.equal(1);
    const patches = { code: '200', method: 'PATCH', host: `${LOOPBACK}:${world.lab.tenant.port}` };
    expect(metrics.value('rest_client_requests_total', patches)).to.equal(5);
    expect(metrics.value('workqueue_adds_total', { name: 'node' })).to.be.at.least(3);
    expect(metrics.value('process_resident_memory_bytes')).to.be.above(0);
    // An alert on a series that is absent never fires.
    for (const name of ['uninitialized_nodes', 'topology_drift_nodes', 'node_deletions_total', 'node_deletions_held'])
      expect(metrics.value(`kubevirt_ccm_${name}`), name).to.equal(0);
    expect(metrics.value(OLDEST)).to.equal(0);
    expect(metrics.text).to.not.match(/worker-|host-a/);
  });

  it('shows a wait that grows during an outage, on the leader and on a standby, while both stay healthy', async () => {
    const via = { tenant: await world.relay('tenant') };
    const leader = await world.start({ via, wait: 'leading' });
    const replicas = [leader, await world.start({ deployment: leader.deployment })];
    await world.guests.join('w1');
    for (const ccm of replicas) await metricIs(ccm, 'kubevirt_ccm_uninitialized_nodes', 1, { reason: 'VMINotFound' });
    via.tenant.refuse();

    const checks = replicas.map(async (ccm) => {
      await metricIs(ccm, 'kubevirt_ccm_api_server_up', 0, { api: 'tenant' });
      await metricIs(ccm, 'kubevirt_ccm_informer_fresh', 0, { api: 'tenant', resource: 'nodes' });
      const before = await ccm.metrics();
      const grown = async (name: string, by: number, labels?: Record<string, string>) =>
        (await ccm.metric(name, labels))! - before.value(name, labels)! > by;
      const patience = { interval: 200 };
      await until(() => grown(OLDEST, 1), patience);
      await until(() => grown('kubevirt_ccm_longest_wait_seconds', 1, { reason: 'VMINotFound' }), patience);
      await until(() => grown(CONTACT, 0, { api: 'infra', resource: 'virtualmachineinstances' }), patience);
      expect(await grown(CONTACT, 0, { api: 'tenant', resource: 'nodes' })).to.equal(false);
      for (const path of ['/healthz', '/livez', '/readyz']) expect((await ccm.get(path)).status).to.equal(200);
    });
    await Promise.all(checks);

    await via.tenant.heal();
    await world.sim.boot('w1', { host: 'host-a' });
    for (const ccm of replicas) await metricIs(ccm, OLDEST, 0);
  });

  it('answers Check and Watch of grpc.health.v1, and lets no watcher hold up SIGTERM', async () => {
    const infra = await world.relay('infra');
    infra.refuse();
    const args = [`--grpc-health-bind-address=${LOOPBACK}:0`];
    const ccm = await world.start({ via: { infra }, args, wait: 'listening' });
    const Health = grpc.makeClientConstructor(service, 'Health');
    const address = `${LOOPBACK}:${await ccm.port('grpc')}`;
    const client = new Health(address, grpc.credentials.createInsecure(), { 'grpc.enable_http_proxy': 0 });
    world.defer(() => client.close());
    const check = (service: string) =>
      new Promise((resolve) => {
        client.Check!({ service }, (error: grpc.ServiceError | null, answer: { status: string }) =>
          resolve(error?.code ?? answer.status),
        );
      });
    const watch = (service: string) => {
      const seen: string[] = [];
      const stream = client.Watch!({ service }) as grpc.ClientReadableStream<{ status: string }>;
      stream.on('data', ({ status }) => seen.push(status)).on('error', () => undefined);
      return seen;
    };

    const [readiness, unknown] = [watch('readiness'), watch('unknown')];
    const answers = await Promise.all(['', 'liveness', 'readiness', 'unknown'].map(check));
    expect(answers).to.deep.equal(['SERVING', 'SERVING', 'NOT_SERVING', grpc.status.NOT_FOUND]);
    await until(() => readiness.length > 0);
    await infra.heal();
    await eventually(() => expect(readiness).to.deep.equal(['NOT_SERVING', 'SERVING']));
    expect(unknown).to.deep.equal(['SERVICE_UNKNOWN']);
    expect(await check('readiness')).to.equal('SERVING');
    expect((await ccm.stop()).code).to.equal(0);
  });
});
