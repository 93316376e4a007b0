// Runs the built controller in the lab and shows what it does. `--keep` leaves the lab up afterwards.
import { parseArgs } from 'node:util';
import { runCommand } from '../lab/command.ts';
import { BIN, Controller } from '../lab/controller.ts';
import { deploy } from '../lab/deployment.ts';
import { Lab } from '../lab/lab.ts';
import { Simulator } from '../lab/simulator.ts';
import { duration } from '../lab/table.ts';
import { hostDrain } from './host-drain.ts';
import { Narrator } from './narrator.ts';
import { CONFIG, setScene, tell } from './story.ts';

const [namespace, clusterName] = ['tenant-demo', 'demo'];

async function keep(lab: Lab, controller: Controller | undefined): Promise<void> {
  const kubectl = (await lab.programs.optional('kubectl')) ?? 'kubectl';
  const tenant = `${kubectl} --kubeconfig ${lab.sandbox.write('tenant.kubeconfig', lab.tenant.kubeconfig())}`;
  const infra = `${kubectl} --kubeconfig ${lab.sandbox.write('infra.kubeconfig', lab.infra.kubeconfig())}`;
  console.log(`
The lab is still up. In another terminal:

  alias tenant='${tenant}'
  alias infra='${infra} -n ${namespace}'
  tenant get nodes -o wide -L topology.kubernetes.io/zone
  tenant get pods,services,events
  infra get nodes,vms,vmis,services
  infra patch vmi worker-1 --type merge -p '{"status":{"nodeName":"host-c2"}}'   # a migration
  curl http://127.0.0.1:${String(await controller?.port())}/metrics

Press Ctrl-C to remove it.`);
  await new Promise(() => undefined);
}

await runCommand(async () => {
  const { values } = parseArgs({ options: { keep: { type: 'boolean' } } });
  console.log('Starting etcd and two API servers on loopback: an infra cluster with simulated KubeVirt, and a tenant.');
  const lab = await Lab.start();
  const [infra, tenant] = [lab.infra.api, lab.tenant.api];
  const narrator = new Narrator(infra, tenant, namespace);
  const start = performance.now();
  await hostDrain(lab, narrator);

  const scheduler = await lab.startScheduler();
  await infra.namespaces.create({ metadata: { name: namespace } });
  const { args } = await deploy(lab, { namespace, clusterName, config: CONFIG });
  let controller: Controller | undefined;
  const cast = {
    lab,
    sim: new Simulator(infra, tenant, namespace, clusterName),
    narrator,
    nodes: await tenant.nodes.watch(),
    startController: () => (controller = new Controller(lab.sandbox, args)),
    command: async (...words: string[]) => (await lab.sandbox.spawn(BIN, [...words, ...args]).outcome()).stdout,
  };
  await setScene(cast);

  await tell(cast, scheduler !== undefined).catch((error: unknown) => {
    console.error(`\nThe controller's log:\n${controller?.process.stderr ?? ''}`);
    throw error;
  });
  console.log(`\nEvery step held, in ${duration(performance.now() - start)}.`);
  if (values.keep) await keep(lab, controller);
});
