import { conditionOf, hasTaint, SHUTDOWN, UNINITIALIZED } from '../lab/guests.ts';
import { ZONE } from '../lab/hosts.ts';
import type { KubernetesObject, V1Node } from '../lab/objects.ts';
import { differ, named } from './compare.ts';
import { DEDICATED, FOREIGN, RACK, type Machines, type Worker } from './machines.ts';
import type { Check, Site, Violation } from './parts.ts';

const serialOf = (node: V1Node | undefined): number => Number(node?.metadata?.labels?.[FOREIGN]);

async function watch({ tenant, sim }: Site, { workers }: Machines, violated: Violation): Promise<void> {
  const workerOf = ({ metadata }: KubernetesObject): Worker | undefined =>
    workers.find(({ name }) => name === metadata?.name);
  const forbid = (happened: unknown, { metadata }: KubernetesObject, what: string): void => {
    if (happened) violated(`${metadata?.name ?? ''}: ${what}`);
  };

  await tenant.api.nodes.watch(({ type, object: node, previous }) => {
    const taint = node.spec?.taints?.find(({ key }) => key === FOREIGN);
    const cleared = !hasTaint(node, UNINITIALIZED);
    forbid(type === 'DELETED' && workerOf(node)?.state !== 'deleted', node, 'the Node was deleted while its VM exists');
    forbid(workerOf(node) && Number(taint?.value) !== serialOf(node), node, "the tenant's label or taint was changed");
    forbid(serialOf(node) < serialOf(previous), node, "the tenant's edit was overwritten");
    forbid(workerOf(node)?.cordonedByTenant && !node.spec?.unschedulable, node, "the tenant's cordon was lifted");
    forbid(cleared && !node.spec?.providerID, node, 'the taint went before the providerID came');
    forbid(!cleared && previous && !hasTaint(previous, UNINITIALIZED), node, 'the taint came back');
  });
  await tenant.api.pods().watch(({ object: pod }) => {
    forbid(pod.metadata?.deletionTimestamp && workerOf(pod)?.protectedPod, pod, 'a Pod was evicted against its budget');
  });
  await sim.vmis.watch(({ object: vmi, previous }) => {
    const newlyDeleted = vmi.metadata?.deletionTimestamp && !previous?.metadata?.deletionTimestamp;
    if (!newlyDeleted || !workerOf(vmi) || sim.shutdown.began(vmi)) return;
    forbid(workerOf(vmi)?.protectedPod, vmi, 'the VMI was deleted under a protected Pod');
    forbid(!vmi.status?.evacuationNodeName, vmi, 'the VMI was deleted without an eviction');
  });
}

function checkWorker(worker: Worker, node: V1Node | undefined, hasVMI: boolean): string[] {
  const { name, state, host, ip, cordonedByTenant, protectedPod } = worker;
  const reason = conditionOf(node, 'HostMaintenance')?.reason;
  // A Node whose VMI went before any replica saw it has no providerID, and so no lifecycle.
  if (state === 'deleted') return differ(`the providerID of the deleted ${name}`, node?.spec?.providerID, undefined);
  if (state === 'off')
    return node?.spec?.providerID ? differ(`${name}'s shutdown taint`, hasTaint(node, SHUTDOWN), true) : [];
  if (state === 'evicted' && !protectedPod) return differ(`the presence of the evicted VMI ${name}`, hasVMI, false);

  const maintenance = state === 'evicted' ? 'DrainBlocked' : host.cordoned ? 'HostCordoned' : undefined;
  const taints = [FOREIGN, host.dedicated && DEDICATED, maintenance && 'ccm.kubevirt.io/host-maintenance'];
  const actual = {
    providerID: node?.spec?.providerID,
    zone: node?.metadata?.labels?.[ZONE],
    rack: node?.metadata?.labels?.[RACK],
    ips: node?.status?.addresses?.filter(({ type }) => type === 'InternalIP').map(({ address }) => address),
    taints: node?.spec?.taints?.map(({ key }) => key).sort(),
    cordoned: node?.spec?.unschedulable ?? false,
    maintenance: reason,
  };
  return differ(name, actual, {
    providerID: `kubevirt://${name}`,
    zone: host.zone,
    rack: host.rack,
    ips: [ip],
    taints: taints.filter(Boolean).sort(),
    cordoned: cordonedByTenant || maintenance !== undefined,
    maintenance,
  });
}

/** Nothing of the tenant's is harmed, and every Node comes to match its VM and host. */
export function checkNodes(site: Site, machines: Machines): Check {
  return {
    watch: (violated) => watch(site, machines, violated),
    async differences() {
      const [nodes, vmis] = await Promise.all([site.tenant.api.nodes.list(), site.sim.vmis.list()]);
      return machines.workers.flatMap((worker) =>
        checkWorker(worker, named(nodes, worker.name), named(vmis, worker.name) !== undefined),
      );
    },
    summary: () => `${machines.workers.length} workers`,
  };
}
