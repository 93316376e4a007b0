import type { V1Node } from '@kubernetes/client-node';
import type { Client } from '../../../informers/api/client.ts';
import { hasCode } from '../../../informers/api/errors.ts';
import type { Resource } from '../../../informers/api/resource.ts';
import { Lister } from '../../../informers/cache/lister.ts';
import type { Query } from '../../../informers/cache/query.ts';
import type { RawObject } from '../../../informers/cache/store.ts';
import { SCHEDULABLE, vmHosts } from '../../instances.ts';
import type { PlacedMachine, WholeHost } from '../../placement.ts';
import { PODS } from '../../service-api.ts';
import { HOSTS } from '../instances/hosts.ts';
import { VMIS, VMS } from '../instances/vmi.ts';
import { hasEnded, LAUNCHER_LABELS, trimLauncherPod } from '../launcher-pod.ts';
import { placedMachine } from './machine.ts';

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

function unlessForbidden(error: unknown): undefined {
  if (!hasCode(error, 403)) throw error;
  return undefined;
}

/** These are live reads, since caches keep too little to tell where a machine could go. */
export class Placements {
  constructor(
    private readonly client: Client,
    private readonly namespace: () => string | undefined,
  ) {}

  /** Those that run now, in the tenant's infra namespace. */
  async machines(signal: AbortSignal): Promise<PlacedMachine[]> {
    const own = (resource: Resource): Resource => ({ ...resource, namespace: this.namespace() });
    const asIs = (raw: RawObject): RawObject => raw;
    const [vms, pods = []] = await Promise.all([
      this.list({ resource: own(VMS) }, signal, asIs).catch(unlessForbidden),
      this.list({ resource: own(PODS), labels: LAUNCHER_LABELS }, signal, asIs).catch(unlessForbidden),
    ]);
    const byName = vms && new Map(vms.map((vm) => [vm.metadata?.name, vm]));
    const launchers = new Map(
      pods.flatMap((raw) => {
        const pod = trimLauncherPod(raw);
        return hasEnded(pod) ? [] : [[`${pod.vmiUID} ${pod.host ?? ''}`, raw] as const];
      }),
    );
    const launcherOf = (uid: string, host: string): RawObject | undefined => launchers.get(`${uid} ${host}`);
    return this.list({ resource: own(VMIS) }, signal, (vmi) => placedMachine(vmi, byName, launcherOf));
  }

  /** Those of the whole infra cluster. Nothing if they may not be read. */
  neighbours<T>(
    plural: 'pods' | 'persistentvolumes',
    signal: AbortSignal,
    read: (raw: RawObject) => T,
  ): Promise<T[] | undefined> {
    return this.list({ resource: { ...PODS, plural } }, signal, read).catch(unlessForbidden);
  }

  async hosts(signal: AbortSignal): Promise<WholeHost[]> {
    const hosts = await this.list({ resource: HOSTS }, signal, wholeHost);
    const forVms = new Set(vmHosts(hosts));
    return hosts.map((host) => ({ ...host, open: host.open && forVms.has(host) }));
  }

  async host(name: string, signal: AbortSignal): Promise<WholeHost | undefined> {
    const raw = await this.client.get<V1Node>(HOSTS, name, signal);
    return raw && wholeHost(raw);
  }

  private async list<T>(query: Query, signal: AbortSignal, read: (raw: RawObject) => T | undefined): Promise<T[]> {
    const items: (T | undefined)[] = [];
    await new Lister(this.client, query).list(signal, (raw) => items.push(read(raw)));
    return items.filter((item) => item !== undefined);
  }
}
