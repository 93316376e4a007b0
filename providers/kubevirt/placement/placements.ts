import type { V1Node } from '@kubernetes/client-node';
import type { Client } from '../../../informers/api/client.ts';
import { hasCode } from '../../../informers/api/errors.ts';
import type { Resource } from '../../../informers/api/resource.ts';
import { Lister } from '../../../informers/cache/lister.ts';
import type { RawObject } from '../../../informers/cache/store.ts';
import type { Placements, WholeHost } from '../../placement.ts';
import { HOSTS } from '../instances/hosts.ts';
import { VMIS, VMS } from '../instances/vmi.ts';
import { placedMachine, type RawVm, type RawVmi } from './machine.ts';

/** KubeVirt keeps this on the hosts that can run VMs, and starts them nowhere else. */
const SCHEDULABLE = 'kubevirt.io/schedulable';

function wholeHost({ metadata, spec, status }: V1Node): WholeHost {
  const labels = metadata?.labels ?? {};
  const cordoned = spec?.unschedulable === true;
  const down = status?.conditions?.some((condition) => condition.type === 'Ready' && condition.status !== 'True');
  const open = !cordoned && !down && labels[SCHEDULABLE] !== 'false';
  return { name: metadata?.name ?? '', labels, taints: spec?.taints ?? [], cordoned, open };
}

export function kubeVirtPlacements(client: Client, namespace: () => string | undefined): Placements {
  async function list<T>(
    resource: Resource,
    signal: AbortSignal,
    read: (raw: RawObject) => T | undefined,
  ): Promise<T[]> {
    const items: (T | undefined)[] = [];
    await new Lister(client, { resource }).list(signal, (raw) => items.push(read(raw)));
    return items.filter((item) => item !== undefined);
  }

  async function vmsByName(signal: AbortSignal): Promise<Map<string, RawVm> | undefined> {
    try {
      const named = (vm: RawVm): [string, RawVm] => [vm.metadata?.name ?? '', vm];
      return new Map(await list({ ...VMS, namespace: namespace() }, signal, named));
    } catch (error) {
      if (hasCode(error, 403)) return undefined;
      throw error;
    }
  }

  return {
    async machines(signal) {
      const vms = await vmsByName(signal);
      return list({ ...VMIS, namespace: namespace() }, signal, (vmi: RawVmi) => placedMachine(vmi, vms));
    },
    async hosts(signal) {
      const hosts = await list(HOSTS, signal, wholeHost);
      const marked = ({ labels }: WholeHost): boolean => SCHEDULABLE in labels;
      return hosts.some(marked) ? hosts.map((host) => ({ ...host, open: host.open && marked(host) })) : hosts;
    },
    async host(name, signal) {
      const raw = await client.get<V1Node>(HOSTS, name, signal);
      return raw && wholeHost(raw);
    },
  };
}
