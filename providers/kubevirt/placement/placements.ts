import type { V1Node } from '@kubernetes/client-node';
import type { Client } from '../../../informers/api/client.ts';
import { hasCode } from '../../../informers/api/errors.ts';
import type { Resource } from '../../../informers/api/resource.ts';
import { Lister } from '../../../informers/cache/lister.ts';
import type { Query } from '../../../informers/cache/query.ts';
import type { RawObject } from '../../../informers/cache/store.ts';
import type { Placements, WholeHost } from '../../placement.ts';
import { HOSTS } from '../instances/hosts.ts';
import { VMIS, VMS } from '../instances/vmi.ts';
import { hasEnded, LAUNCHER_LABELS, PODS, trimLauncherPod } from '../launcher-pod.ts';
import { placedMachine } from './machine.ts';

/** KubeVirt keeps this on the hosts that can run VMs, and starts them nowhere else. */
const SCHEDULABLE = 'kubevirt.io/schedulable';

export function wholeHost({ metadata, spec, status }: V1Node): WholeHost {
  const labels = metadata?.labels ?? {};
  const cordoned = spec?.unschedulable === true;
  const down = status?.conditions?.some((condition) => condition.type === 'Ready' && condition.status !== 'True');
  const open = !cordoned && !down && labels[SCHEDULABLE] !== 'false';
  return {
    name: metadata?.name ?? '',
    labels,
    taints: spec?.taints ?? [],
    cordoned,
    open,
    capacity: status?.allocatable,
  };
}

export function kubeVirtPlacements(client: Client, namespace: () => string | undefined): Placements {
  async function list<T>(query: Query, signal: AbortSignal, read: (raw: RawObject) => T | undefined): Promise<T[]> {
    const items: (T | undefined)[] = [];
    await new Lister(client, query).list(signal, (raw) => items.push(read(raw)));
    return items.filter((item) => item !== undefined);
  }

  function unlessForbidden(error: unknown): undefined {
    if (!hasCode(error, 403)) throw error;
    return undefined;
  }

  return {
    async machines(signal) {
      const own = (resource: Resource): Resource => ({ ...resource, namespace: namespace() });
      const asIs = (raw: RawObject): RawObject => raw;
      const [vms, pods = []] = await Promise.all([
        list({ resource: own(VMS) }, signal, asIs).catch(unlessForbidden),
        list({ resource: own(PODS), labels: LAUNCHER_LABELS }, signal, asIs).catch(unlessForbidden),
      ]);
      const byName = vms && new Map(vms.map((vm) => [vm.metadata?.name, vm]));
      const launchers = new Map(
        pods.flatMap((raw) => {
          const pod = trimLauncherPod(raw);
          return hasEnded(pod) ? [] : [[`${pod.vmiUID} ${pod.host ?? ''}`, raw] as const];
        }),
      );
      const launcherOf = (uid: string, host: string): RawObject | undefined => launchers.get(`${uid} ${host}`);
      return list({ resource: own(VMIS) }, signal, (vmi) => placedMachine(vmi, byName, launcherOf));
    },
    neighbours: (plural, signal, read) => list({ resource: { ...PODS, plural } }, signal, read).catch(unlessForbidden),
    async hosts(signal) {
      const hosts = await list({ resource: HOSTS }, signal, wholeHost);
      const marked = ({ labels }: WholeHost): boolean => SCHEDULABLE in labels;
      return hosts.some(marked) ? hosts.map((host) => ({ ...host, open: host.open && marked(host) })) : hosts;
    },
    async host(name, signal) {
      const raw = await client.get<V1Node>(HOSTS, name, signal);
      return raw && wholeHost(raw);
    },
  };
}
