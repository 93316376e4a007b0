import { isDeepStrictEqual } from 'node:util';
import { addressOf, infraName } from '../lab/balancers.ts';
import { conditionOf, hasTaint, SHUTDOWN, UNINITIALIZED } from '../lab/guests.ts';
import { ZONE } from '../lab/hosts.ts';
import type { Lab } from '../lab/lab.ts';
import type { KubernetesObject, V1Node } from '../lab/objects.ts';
import { DEDICATED, FOREIGN, RACK, type Worker, type Workload } from './workload.ts';

const named = <T extends KubernetesObject>(items: T[], name: string): T | undefined =>
  items.find(({ metadata }) => metadata?.name === name);
const serialOf = (node: V1Node | undefined): number => Number(node?.metadata?.labels?.[FOREIGN]);
const differ = (subject: string, actual: unknown, expected: unknown): string[] =>
  isDeepStrictEqual(actual, expected)
    ? []
    : [`${subject} is ${JSON.stringify(actual)}, not ${JSON.stringify(expected)}`];

/** Watches for what must never happen, and gives the list to which it adds each case. */
export async function watchInvariants(lab: Lab, namespace: string, workload: Workload): Promise<string[]> {
  const violations: string[] = [];
  const workerOf = ({ metadata }: KubernetesObject): Worker | undefined =>
    workload.workers.find(({ name }) => name === metadata?.name);
  const forbid = (happened: unknown, { metadata }: KubernetesObject, what: string): void => {
    if (happened) violations.push(`${metadata?.name ?? ''}: ${what}`);
  };

  await lab.tenant.api.nodes.watch(({ type, object: node, previous }) => {
    const taint = node.spec?.taints?.find(({ key }) => key === FOREIGN);
    const cleared = !hasTaint(node, UNINITIALIZED);
    forbid(type === 'DELETED' && workerOf(node)?.state !== 'deleted', node, 'the Node was deleted while its VM exists');
    forbid(Number(taint?.value) !== serialOf(node), node, "the tenant's label or taint was changed");
    forbid(serialOf(node) < serialOf(previous), node, "the tenant's edit was overwritten");
    forbid(workerOf(node)?.cordonedByTenant && !node.spec?.unschedulable, node, "the tenant's cordon was lifted");
    forbid(cleared && !node.spec?.providerID, node, 'the taint went before the providerID came');
    forbid(!cleared && previous && !hasTaint(previous, UNINITIALIZED), node, 'the taint came back');
  });
  await lab.tenant.api.pods().watch(({ object: pod }) => {
    forbid(pod.metadata?.deletionTimestamp && workerOf(pod)?.protectedPod, pod, 'a Pod was evicted against its budget');
  });
  await lab.infra.api.vmis(namespace).watch(({ object: vmi, previous }) => {
    const newlyDeleted = vmi.metadata?.deletionTimestamp && !previous?.metadata?.deletionTimestamp;
    if (!newlyDeleted || workload.sim.shutdown.began(vmi)) return;
    forbid(workerOf(vmi)?.protectedPod, vmi, 'the VMI was deleted under a protected Pod');
    forbid(!vmi.status?.evacuationNodeName, vmi, 'the VMI was deleted without an eviction');
  });
  await lab.infra.api.services(namespace).watch(({ type, object: service }) => {
    const owner = service.metadata?.labels?.['cluster.x-k8s.io/tenant-service-name'];
    const wanted = workload.balancers.some(({ name, deleted }) => name === owner && !deleted);
    forbid(type === 'DELETED' && wanted, service, 'the infra Service was deleted while its tenant Service exists');
  });
  return violations;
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

/** How the two clusters differ from what the workload should have led to. */
export async function differences(lab: Lab, namespace: string, { workers, balancers }: Workload): Promise<string[]> {
  const [infra, tenant] = [lab.infra.api, lab.tenant.api];
  const [nodes, services, vmis, infraServices, slices] = await Promise.all([
    tenant.nodes.list(),
    tenant.services('default').list(),
    infra.vmis(namespace).list(),
    infra.services(namespace).list(),
    infra.endpointSlices(namespace).list(),
  ]);
  const serviceFaults = balancers.flatMap(({ name, port, backends, deleted }) => {
    const service = named(services, name);
    if (deleted || !service) return differ(`the presence of the Service ${name}`, service !== undefined, !deleted);
    const twin = named(infraServices, infraName(service));
    const actual = {
      address: addressOf(service),
      ports: twin?.spec?.ports?.map((p) => [p.port, p.targetPort]),
      endpoints: slices
        .filter(({ metadata }) => metadata?.labels?.['kubernetes.io/service-name'] === infraName(service))
        .flatMap(({ endpoints }) => endpoints ?? [])
        .flatMap(({ addresses, nodeName, conditions }) =>
          conditions?.ready ? `${addresses.join()} ${nodeName ?? ''}` : [],
        )
        .sort(),
    };
    return differ(`the Service ${name}`, actual, {
      address: addressOf(twin) ?? 'an address',
      ports: [[port, service.spec?.ports?.[0]?.nodePort]],
      endpoints: backends.flatMap(({ name, ip, host }) => (named(vmis, name) ? `${ip} ${host.name}` : [])).sort(),
    });
  });
  return [
    ...workers.flatMap((worker) =>
      checkWorker(worker, named(nodes, worker.name), named(vmis, worker.name) !== undefined),
    ),
    ...serviceFaults,
    ...differ('the number of infra Services', infraServices.length, balancers.filter(({ deleted }) => !deleted).length),
  ];
}
