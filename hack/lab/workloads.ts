import type { Api } from './api.ts';
import { ignoring } from './client.ts';
import type { Cluster } from './cluster.ts';
import { conditionOf, hasTaint } from './guests.ts';
import { OUT_OF_SERVICE } from './hosts.ts';
import type { Lab } from './lab.ts';
import type { V1Node, V1Pod } from './objects.ts';
import { isReady, SLOW_TO_STOP } from './pods.ts';
import type { Watch } from './watch.ts';

const CONTROLLERS = ['deployment', 'replicaset', 'statefulset', 'disruption', 'persistentvolume-binder'];
const TICK = 50;

export interface WorkloadOptions {
  /** How long a Pod takes to turn Ready, in milliseconds. */
  podStart?: number;
  /** More of kube-controller-manager's controllers. */
  controllers?: string[];
}

/**
 * Stands in for a tenant's kubelets. A Pod is Ready only while its Node is, and starts afresh after a boot. A deleted
 * Pod goes once its Node is Ready, gone or out of service.
 */
class Kubelets {
  /** The boot of its Node in which each Pod was started, and when. */
  private readonly starts = new Map<string | undefined, { boot: string | undefined; at: number }>();
  private readonly busy = new Set<string | undefined>();
  private readonly timer = setInterval(() => this.tick(), TICK).unref();

  private constructor(
    private readonly tenant: Api,
    private readonly nodes: Watch<V1Node>,
    private readonly pods: Watch<V1Pod>,
    private readonly podStart: number,
  ) {}

  static async start(tenant: Api, podStart = 100): Promise<Kubelets> {
    return new Kubelets(tenant, await tenant.nodes.watch(), await tenant.pods().watch(), podStart);
  }

  stop(): void {
    clearInterval(this.timer);
    this.nodes.stop();
    this.pods.stop();
  }

  /** A write that fails is made again at a later tick. */
  private tick(): void {
    if (this.tenant.closed) this.stop();
    for (const pod of this.pods.items.values()) {
      const [uid, node] = [pod.metadata?.uid, pod.spec?.nodeName];
      const write = node !== undefined && !this.busy.has(uid) && this.handle(pod, node);
      if (!write) continue;
      this.busy.add(uid);
      void write.catch(() => undefined).then(() => this.busy.delete(uid));
    }
  }

  private handle(pod: V1Pod, nodeName: string): Promise<unknown> | false {
    const { uid, deletionTimestamp, annotations } = pod.metadata ?? {};
    const node = this.nodes.items.get(nodeName);
    if (!node) return this.tenant.nodes.find(nodeName).then(async (found) => found ?? this.remove(pod));
    if (conditionOf(node, 'Ready')?.status !== 'True') {
      this.starts.delete(uid);
      return hasTaint(node, OUT_OF_SERVICE) ? this.remove(pod) : isReady(pod) && this.report(pod, false);
    }
    if (deletionTimestamp) return !annotations?.[SLOW_TO_STOP] && this.remove(pod);
    if (pod.status?.phase === 'Succeeded' || pod.status?.phase === 'Failed') return false;
    const boot = node.status?.nodeInfo?.bootID;
    const known = this.starts.get(uid);
    const start = known && known.boot === boot ? known : { boot, at: performance.now() };
    this.starts.set(uid, start);
    const ready = performance.now() - start.at >= this.podStart;
    return ready !== isReady(pod) && this.report(pod, ready);
  }

  private report({ metadata: { name = '', namespace, resourceVersion } = {} }: V1Pod, ready: boolean): Promise<V1Pod> {
    const conditions = [{ type: 'Ready', status: ready ? 'True' : 'False', lastTransitionTime: new Date() }];
    const status = { phase: 'Running', conditions };
    return this.tenant.pods(namespace).patch(`${name}/status`, { metadata: { resourceVersion }, status });
  }

  private async remove({ metadata: { name = '', namespace, uid } = {} }: V1Pod): Promise<void> {
    await this.tenant
      .pods(namespace)
      .delete(name, { gracePeriodSeconds: 0, preconditions: { uid } })
      .catch(ignoring(409));
    this.starts.delete(uid);
  }
}

/** Makes a tenant's Deployments, StatefulSets, volumes and budgets work, by its real scheduler and controllers. */
export async function startWorkloads(
  lab: Lab,
  tenant: Cluster = lab.tenant,
  { podStart, controllers = [] }: WorkloadOptions = {},
): Promise<{ stop(): Promise<void> }> {
  await Promise.all([lab.programs.require('kube-scheduler'), lab.programs.require('kube-controller-manager')]);
  const args = ['--kube-api-qps=200', '--kube-api-burst=400', '--pvclaimbinder-sync-period=1s'];
  const [kubelets, ...processes] = await Promise.all([
    Kubelets.start(tenant.api, podStart),
    lab.startScheduler('default-scheduler', tenant),
    lab.startControllerManager([...CONTROLLERS, ...controllers], { cluster: tenant, args }),
  ]);
  return {
    async stop() {
      kubelets.stop();
      for (const each of processes) await each?.kill();
    },
  };
}
