import { ZONE } from '../lab/hosts.ts';
import type { V1Node, V1Pod } from '../lab/objects.ts';
import { pod } from '../lab/pods.ts';
import { addZonalVolume } from '../lab/volumes.ts';
import { differ, named } from './compare.ts';
import { RACK, type Machines } from './machines.ts';
import type { Check, Site } from './parts.ts';
import type { Replica } from './replica.ts';

const OURS = { soak: 'pinned' };

/**
 * Pins Pods and volumes to where Nodes are, for the next steps to strand, and holds the two metrics to its own count.
 */
export class StrandedCheck implements Check {
  private serial = 0;
  private counts = { pods: 0, volumes: 0 };
  private readonly total = { pods: 0, volumes: 0 };

  constructor(
    private readonly site: Site,
    private readonly machines: Machines,
    private readonly replicas: readonly Replica[],
    private readonly labels: Record<string, string> = {},
  ) {}

  watch(): void {
    // A count may lag while faults last, so there is nothing that must never happen.
  }

  async differences(): Promise<string[]> {
    // A replica that has just started has no port yet.
    const reported = async (name: string): Promise<number> => {
      const each = this.replicas.map(({ controller }) => controller.metric(name, this.labels).catch(() => NaN));
      return Math.max(...(await Promise.all(each)).map((value) => value ?? 0));
    };
    const [pods, volumes] = [
      await reported('kubevirt_ccm_stranded_pods'),
      await reported('kubevirt_ccm_stranded_volumes'),
    ];
    this.counts = await this.truth();
    return differ('the count of what is stranded', { pods, volumes }, this.counts);
  }

  /** Half of what was pinned before goes, which must lower the counts. */
  async settled(): Promise<void> {
    const { api } = this.site.tenant;
    this.total.pods += this.counts.pods;
    this.total.volumes += this.counts.volumes;
    const pods = api.pods('default');
    for (const [index, { metadata }] of (await this.pinned()).entries()) {
      if (index % 2 === 1 || !metadata?.name) continue;
      await pods.delete(metadata.name, { gracePeriodSeconds: 0 });
      if (index % 4 === 0) await api.volumes.wipe({ fieldSelector: `metadata.name=${metadata.name}` });
    }
    const nodes = await api.nodes.list();
    for (const { name: nodeName } of this.machines.running) {
      const { [ZONE]: zone, [RACK]: rack } = named(nodes, nodeName)?.metadata?.labels ?? {};
      const name = `pinned-${this.serial++}`;
      if (!zone) continue;
      await addZonalVolume(api, name, zone);
      const nodeSelector: Record<string, string> = rack ? { [RACK]: rack } : { [ZONE]: zone };
      const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: name } }];
      await pods.create(pod(name, { nodeName, nodeSelector, volumes }, { labels: OURS }));
    }
  }

  summary(): string {
    return `${this.total.pods} stranded Pods and ${this.total.volumes} stranded volumes counted`;
  }

  private pinned(): Promise<V1Pod[]> {
    return this.site.tenant.api.pods('default').list({ labelSelector: `soak=${OURS.soak}` });
  }

  /** Each Pod has the name of its volume. */
  private async truth(): Promise<{ pods: number; volumes: number }> {
    const { api } = this.site.tenant;
    const [nodes, all, volumes] = await Promise.all([api.nodes.list(), this.pinned(), api.volumes.list()]);
    const pods = all.filter(({ metadata }) => !metadata?.deletionTimestamp);
    const nodeOf = (user: V1Pod | undefined): V1Node | undefined => named(nodes, user?.spec?.nodeName ?? '');
    const lacks = (node: V1Node | undefined, labels: Record<string, string | undefined> = {}): boolean =>
      node !== undefined && Object.entries(labels).some(([key, value]) => node.metadata?.labels?.[key] !== value);
    return {
      pods: pods.filter((each) => lacks(nodeOf(each), each.spec?.nodeSelector)).length,
      volumes: volumes.filter(({ metadata, spec }) => {
        const zone = { [ZONE]: spec?.nodeAffinity?.required?.nodeSelectorTerms[0]?.matchExpressions?.[0]?.values?.[0] };
        return lacks(nodeOf(named(pods, metadata?.name ?? '')), zone) || nodes.every((node) => lacks(node, zone));
      }).length,
    };
  }
}
