// What the model says of a generated cluster, from the objects that the servers hold.
import { readBudget } from '../../../ccm/scheduling/disruption-budget.ts';
import { Effort } from '../../../ccm/scheduling/effort.ts';
import { endlessDrain } from '../../../ccm/scheduling/endless-drain.ts';
import { impactOn } from '../../../ccm/scheduling/impact/impact.ts';
import { Layout } from '../../../ccm/scheduling/layout.ts';
import { readPod } from '../../../ccm/scheduling/pod.ts';
import { readResources } from '../../../providers/resources.ts';
import { Shapes } from '../../../ccm/scheduling/shapes.ts';
import { readVolume } from '../../../ccm/scheduling/volume.ts';
import { BUDGET_INDEXES, indexed, POD_INDEXES, VOLUME_INDEXES, Workloads } from '../../../ccm/scheduling/workloads.ts';
import { ZONE } from '../../../hack/lab/hosts.ts';
import { placedMachine } from '../../../providers/kubevirt/placement/machine.ts';
import { wholeHost } from '../../../providers/kubevirt/placement/placements.ts';
import { WORLD } from './generate.ts';
import type { Infra } from './infra.ts';
import type { Tenant } from './tenant.ts';

export async function judge(tenant: Tenant, infra: Infra) {
  const { api, given } = tenant;
  const [nodes, volumes, budgets] = await Promise.all([
    api.nodes.list({ labelSelector: `${WORLD}=${given.id}` }),
    api.volumes.list({ labelSelector: `${WORLD}=${given.id}` }),
    api.budgets(given.id).list(),
  ]);
  const [shapes, effort] = [new Shapes(), new Effort()];
  const contents = {
    pods: indexed(
      tenant.pods().map((pod) => readPod(pod, shapes)),
      POD_INDEXES,
    ),
    volumes: indexed(
      volumes.map((volume) => readVolume(volume, shapes)),
      VOLUME_INDEXES,
    ),
    budgets: indexed(budgets.map(readBudget), BUDGET_INDEXES),
  };
  const places = nodes.map(({ metadata: { name, labels }, spec, status }) => {
    return { name, labels, taints: spec.taints ?? [], allocatable: readResources(status.allocatable) };
  });
  const layout = new Layout(places, effort);
  const vms = new Map(given.vms.map(({ name, vm }) => [name, vm]));
  const machines = given.vms.map(({ vmi }) => placedMachine(vmi, vms, (uid) => infra.launchers.get(uid)));
  const guests = machines.map((machine) => {
    const node = layout.get(machine.name);
    const placeOn = (host) => ({ ...node, labels: { ...node.labels, [ZONE]: host.labels[ZONE] } });
    return { node: node.name, machine, placeOn };
  });
  const scene = {
    workloads: new Workloads(contents, effort),
    layout,
    isHostLabel: (key: string) => key === ZONE,
    guests,
    machines,
    hosts: [...infra.hosts.values()].map(wholeHost),
    neighbours: { pods: [], volumes: [] },
    zones: new Map(tenant.zones),
  };
  const [only, second] = machines.filter(({ host }) => given.drained.includes(host));
  return {
    impact: impactOn(scene, { hosts: given.drained }, []),
    endless: second ? undefined : endlessDrain(scene, only.name),
  };
}
