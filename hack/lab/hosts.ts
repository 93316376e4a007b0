import type { V1Node, V1Taint } from './objects.ts';
import type { Api } from './api.ts';
import { readiness } from './guests.ts';

export const ZONE = 'topology.kubernetes.io/zone';
export const REGION = 'topology.kubernetes.io/region';
const UNREACHABLE = 'node.kubernetes.io/unreachable';
const OUT_OF_SERVICE = 'node.kubernetes.io/out-of-service';

/** In an edit, null removes a label and what is left out stays. */
export interface HostSpec {
  zone?: string | null;
  region?: string | null;
  labels?: Record<string, string | null>;
  taints?: V1Taint[];
  cordoned?: boolean;
}

const fieldsOf = ({ zone, region, labels, taints, cordoned }: HostSpec): V1Node => ({
  metadata: { labels: { [ZONE]: zone, [REGION]: region, ...labels } as Record<string, string> },
  spec: { taints, unschedulable: cordoned },
});

/** The infra cluster's nodes. */
export class Hosts {
  constructor(private readonly infra: Api) {}

  add(name: string, host: HostSpec = {}): Promise<V1Node> {
    const { metadata, spec } = fieldsOf(host);
    const given = Object.entries<string | null>(metadata?.labels ?? {}).filter(([, value]) => value !== null);
    const labels = { 'kubernetes.io/hostname': name.slice(0, 63), ...Object.fromEntries(given as [string, string][]) };
    return this.infra.nodes.create({ metadata: { name, labels }, spec, status: { conditions: [readiness(true)] } });
  }

  edit(name: string, host: HostSpec): Promise<V1Node> {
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
    const taints = ['NoSchedule', 'NoExecute'].map((effect) => ({ key: UNREACHABLE, effect }));
    await this.setTaints(name, UNREACHABLE, ready ? [] : taints);
  }

  /** An operator's word that the host is really off. */
  setOutOfService(name: string, out = true): Promise<void> {
    const taint = { key: OUT_OF_SERVICE, value: 'nodeshutdown', effect: 'NoExecute' };
    return this.setTaints(name, OUT_OF_SERVICE, out ? [taint] : []);
  }

  remove(name: string): Promise<void> {
    return this.infra.nodes.delete(name);
  }

  private async setTaints(name: string, key: string, taints: V1Taint[]): Promise<void> {
    await this.infra.nodes.update(name, (host) => {
      host.spec = {
        ...host.spec,
        taints: [...(host.spec?.taints ?? []).filter((taint) => taint.key !== key), ...taints],
      };
    });
  }
}
