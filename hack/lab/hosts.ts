import type { V1Node, V1Taint } from './objects.ts';
import type { Api } from './api.ts';

export const ZONE = 'topology.kubernetes.io/zone';
export const REGION = 'topology.kubernetes.io/region';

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
    return this.infra.nodes.create({ metadata: { name, labels }, spec });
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

  remove(name: string): Promise<void> {
    return this.infra.nodes.delete(name);
  }
}
