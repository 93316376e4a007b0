import { expect } from 'chai';
import { Admission } from '../../../hack/lab/admission.ts';
import type { Controller } from '../../../hack/lab/controller.ts';
import { deployFleet, enrol } from '../../../hack/lab/fleet.ts';
import { pod } from '../../../hack/lab/pods.ts';
import { addZonalVolume } from '../../../hack/lab/volumes.ts';
import { until } from '../../../hack/lab/wait.ts';
import { need } from '../../support/programs.ts';
import { useWorld } from '../../support/world.ts';
import { runFleet } from '../fleet/scene.ts';
import { HOLD } from './scene.ts';

const STRATEGIES = { migrates: 'LiveMigrate', stops: 'None' };
const VMS = Object.keys(STRATEGIES);
const OFTEN = { interval: 50 };

const allReport = (replicas: Controller[], metric: string, value: number) =>
  Promise.all(replicas.map((each) => until(async () => (await each.metric(metric)) === value, OFTEN)));
const haveRead = (replicas: Controller[]) => allReport(replicas, 'kubevirt_ccm_stranded_unknown', 0);

describe("a fleet's rolling update", () => {
  const world = useWorld();
  before(async function () {
    for (const program of ['kube-scheduler', 'kubectl'] as const) await need(this, program);
  });

  it('answers throughout, and a drain keeps its holds and deadlines, and ends with every VM in its zone', async () => {
    const { infra, tenant, namespace, lab } = world;
    const admission = new Admission(lab);
    const [virt, relay, deployment] = await Promise.all([
      world.kubevirt(),
      world.httpRelay('tenant'),
      deployFleet(lab),
      world.clusterApi(),
      world.runPods(),
      ...['a1', 'a2', 'b1'].map((name) => world.hosts.add(name, { zone: name[0] })),
    ]);
    const addReplica = async () => {
      const replica = await runFleet(world, { deployment, args: admission.args });
      await admission.add(replica);
      return replica;
    };
    const addTied = async ([name, evictionStrategy]: [string, string]) => {
      await Promise.all([virt.worker(name, { host: 'a1', evictionStrategy }), addZonalVolume(tenant, name, 'a')]);
      const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: name } }];
      await tenant.pods('default').create(pod(name, { nodeName: name, volumes }));
      await world.initialized(name);
    };
    const [first, second] = await Promise.all([
      addReplica(),
      addReplica(),
      enrol(infra, { namespace, name: 'lab', kubeconfig: lab.tenant.kubeconfig({ cluster: { server: relay.url } }) }),
      ...Object.entries(STRATEGIES).map(addTied),
    ]);
    world.defer(() => admission.stop());
    const leads = (replica: Controller) => replica.logs('Leading').length > 0;
    await Promise.all([admission.start(), world.hosts.cordon('a2'), until(() => [first, second].some(leads))]);
    await haveRead([first, second]);

    const drain = await world.drain('a1');
    const holdOf = (vm) => JSON.parse(vm.metadata.annotations?.[HOLD] ?? '{}');
    const waitsForRoom = ({ reason, futileSince }) => reason === 'NoRoom' && !futileSince;
    await until(async () => (await virt.vms.list()).map(holdOf).every(waitsForRoom), OFTEN);
    await allReport([first, second], 'kubevirt_ccm_held_evictions', VMS.length);
    const ask = () => Promise.all(VMS.map((name) => virt.evict(name).catch(String)));
    const expected = await ask();
    for (const answer of expected) expect(answer).to.match(/waiting for room in zone a, .* The deadline is \d/);

    // As in a large fleet, the new replicas are ready long before they have read this tenant's Pods.
    const lists = relay.hold({ path: '/api/v1/pods', watch: false });
    const [answers, cordoned] = [new Set(expected), new Set<string>()];
    const watch = await tenant.nodes.watch(
      ({ object }) => object.spec.unschedulable && cordoned.add(object.metadata.name),
    );
    world.defer(() => watch.stop());
    const askUntil = async <T>(work: Promise<T>): Promise<T> => {
      let settled = false;
      work.finally(() => (settled = true)).catch(() => undefined);
      const round = async () => {
        const isLast = settled;
        for (const answer of await ask()) answers.add(answer);
        return isLast;
      };
      await until(round, { timeout: 60_000, interval: 0 });
      return work;
    };
    const replacements: Controller[] = [];
    for (const old of leads(first) ? [second, first] : [first, second]) {
      replacements.push(await askUntil(addReplica()));
      admission.remove(old);
      expect(await askUntil(old.stop())).to.include({ code: 0 });
    }
    await askUntil(until(() => replacements.some(leads)));
    lists.lift();
    await askUntil(haveRead(replacements));
    expect({ answers: [...answers], cordoned: [...cordoned] }).to.eql({ answers: expected, cordoned: [] });

    await world.hosts.uncordon('a2');
    await drain.done();
    await until(() => VMS.every((name) => ![undefined, 'a1'].includes(virt.hostOf(name))));
    expect(VMS.map((name) => virt.hostOf(name))).to.eql(['a2', 'a2']);
    await until(async () => (await virt.vms.list()).every(({ metadata }) => !metadata.annotations?.[HOLD]), OFTEN);
  });
});
