import type { V1Node, V1Taint } from './objects.ts';
import type { Api } from './api.ts';
import { ignoring } from './client.ts';
import { readiness } from './guests.ts';

export const ZONE = 'topology.kubernetes.io/zone';
export const REGION = 'topology.kubernetes.io/region';
const UNREACHABLE = 'node.kubernetes.io/unreachable';
export const OUT_OF_SERVICE = 'node.kubernetes.io/out-of-service';

/** What a VM asks of its host, unless its spec says otherwise. */
export const VM_SIZE = { cpu: '1', memory: '2Gi' };

/** Every launcher Pod selects these. */
const RUNS_VMS = {
  'kubernetes.io/arch': 'amd64',
  'kubevirt.io/schedulable': 'true',
  'machine-type.node.kubevirt.io/q35': 'true',
};

/** In an edit, null removes a label and what is left out stays. */
export interface HostSpec {
  zone?: string | null;
  region?: string | null;
  labels?: Record<string, string | null>;
  taints?: V1Taint[];
  cordoned?: boolean;
  /** How many VMs of the usual size fit. 64 by default. */
  room?: number;
}

const fieldsOf = ({ zone, region, labels, taints, cordoned }: HostSpec): V1Node => ({
  metadata: { labels: { [ZONE]: zone, [REGION]: region, ...labels } as Record<string, string> },
  spec: { taints, unschedulable: cordoned },
});

function capacityFor(room: number): V1Node['status'] {
  const capacity = { cpu: String(room), memory: `${room * 2}Gi`, pods: '1000' };
  return { capacity, allocatable: capacity };
}

async function setTaints(api: Api, name: string, key: string, taints: V1Taint[]): Promise<void> {
  await api.nodes.update(name, (node) => {
    node.spec = {
      ...node.spec,
      taints: [...(node.spec?.taints ?? []).filter((taint) => taint.key !== key), ...taints],
    };
  });
}

/** The taints that the node controller gives a host or Node that has fallen silent. One that has gone is no error. */
export async function setUnreachable(api: Api, name: string, unreachable: boolean): Promise<void> {
  const taints = ['NoSchedule', 'NoExecute'].map((effect) => ({ key: UNREACHABLE, effect }));
  await setTaints(api, name, UNREACHABLE, unreachable ? taints : []).catch(ignoring(404));
}

/** The infra cluster's nodes. */
export class Hosts {
  constructor(private readonly infra: Api) {}

  add(name: string, host: HostSpec = {}): Promise<V1Node> {
    const { metadata, spec } = fieldsOf(host);
    const given = Object.entries<string | null>({ ...RUNS_VMS, ...metadata?.labels }).filter(
      ([, value]) => value !== null,
    );
    const labels = { 'kubernetes.io/hostname': name.slice(0, 63), ...Object.fromEntries(given as [string, string][]) };
    return this.infra.nodes.create({
      metadata: { name, labels },
      spec,
      status: { ...capacityFor(host.room ?? 64), conditions: [readiness(true)] },
    });
  }

  async edit(name: string, host: HostSpec): Promise<V1Node> {
    if (host.room !== undefined) await this.infra.nodes.patchStatus(name, { ...capacityFor(host.room) });
    return this.infra.nodes.patch(name, fieldsOf(host));
  }

  cordon(name: string): Promise<V1Node> {
    return this.edit(name, { cordoned: true });
  }

  uncordon(name: string): Promise<V1Node> {
    return this.edit(name, { cordoned: false });
  }

  /** The condition and the taints that the node controller gives a host when it falls silent, or is back. */
  async setReady(name: string, ready: boolean): Promise<void> {
    await this.infra.nodes.patchStatus(name, { conditions: [readiness(ready)] });
    await setUnreachable(this.infra, name, !ready);
  }

  /** An operator's word that the host is really off. */
  setOutOfService(name: string, out = true): Promise<void> {
    const taint = { key: OUT_OF_SERVICE, value: 'nodeshutdown', effect: 'NoExecute' };
    return setTaints(this.infra, name, OUT_OF_SERVICE, out ? [taint] : []);
  }

  remove(name: string): Promise<void> {
    return this.infra.nodes.delete(name);
  }
}
