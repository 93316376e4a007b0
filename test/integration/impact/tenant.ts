// A generated tenant on real servers. It plays only the kubelets: the scheduler and the controllers do the rest.
import type { Api } from '../../../hack/lab/api.ts';
import { ignoring } from '../../../hack/lab/client.ts';
import { Guests } from '../../../hack/lab/guests.ts';
import { ZONE } from '../../../hack/lab/hosts.ts';
import type { V1Pod } from '../../../hack/lab/objects.ts';
import { isReady, pod } from '../../../hack/lab/pods.ts';
import { until } from '../../../hack/lab/wait.ts';
import type { Watch } from '../../../hack/lab/watch.ts';
import { WORLD, type Generated } from './generate.ts';

export const PATIENCE = { timeout: 180_000, interval: 25 };
export const isJudged = (each: V1Pod) =>
  Boolean(each.spec.nodeName) || each.status?.conditions?.some(({ reason }) => reason === 'Unschedulable');

export class Tenant {
  readonly zones = new Map<string, string>();
  /** Nodes whose VM is off. */
  readonly down = new Set<string>();
  private readonly crashing = new Set<string>();
  private readonly deleted = new Set<string>();
  private epoch = 0;

  constructor(
    readonly api: Api,
    readonly watch: Watch<V1Pod>,
    readonly given: Generated,
  ) {}

  pods(app?: string): V1Pod[] {
    return [...this.watch.items.values()].filter(
      ({ metadata }) => metadata.namespace === this.given.id && (!app || metadata.labels.app === app),
    );
  }

  async create(): Promise<void> {
    const { api } = this;
    const { id, vms, workloads } = this.given;
    const labels = { [WORLD]: id };
    const claim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
    await Promise.all([
      ...vms.map(({ name, zone, tainted }) => {
        this.zones.set(name, zone);
        const taints = tainted ? [{ key: 'dedicated', effect: 'NoSchedule' }] : [];
        return new Guests(api).join(name, { tainted: false, taints, labels: { ...labels, [ZONE]: zone } });
      }),
      ...workloads
        .flatMap(({ volumes }) => volumes)
        .map(async ({ pod: user, key, value }) => {
          const [name, volumeName] = [`data-${user}`, `${id}-${user}`];
          const required = { nodeSelectorTerms: [{ matchExpressions: [{ key, operator: 'In', values: [value] }] }] };
          await api.volumes.create({
            metadata: { name: volumeName, labels },
            spec: {
              accessModes: claim.accessModes,
              capacity: claim.resources.requests,
              csi: { driver: 'disks.example.com', volumeHandle: volumeName },
              claimRef: { namespace: id, name },
              nodeAffinity: { required },
            },
          });
          await api.volumes.patchStatus(volumeName, { phase: 'Bound' });
          const annotations = { 'pv.kubernetes.io/bind-completed': 'yes' };
          await api.claims(id).create({ metadata: { name, annotations }, spec: { ...claim, volumeName } });
        }),
    ]);
    await this.editNode(vms[0].name, {});
    for (const { name, kind, replicas, spec, volumes } of workloads) {
      const matchLabels = { app: name };
      const common = { replicas, selector: { matchLabels }, template: { metadata: { labels: matchLabels }, spec } };
      const volumeClaimTemplates = volumes.length > 0 ? [{ metadata: { name: 'data' }, spec: claim }] : [];
      const own = kind === 'StatefulSet' ? { serviceName: name, volumeClaimTemplates } : {};
      await api.of('apps/v1', kind, id).create({ metadata: { name }, spec: { ...common, ...own } } as object);
    }
    await this.settle(true);
    for (const { name, crashes, budgets } of workloads) {
      const [first] = this.pods(name).map(({ metadata }) => metadata.name);
      if (crashes !== 'none') this.crashing.add(crashes === 'all' ? name : first);
      for (const [i, spec] of budgets.entries())
        await api.budgets(id).create({ metadata: { name: `${name}-${i}` }, spec });
    }
    await this.settle();
  }

  /** Returns when the scheduler has seen this change, and so every earlier one of any Node. */
  async editNode(name: string, { zone, unschedulable }: { zone?: string; unschedulable?: true }): Promise<void> {
    const mark = { 'lab.invalid/epoch': `${this.given.id}-${this.epoch++}` };
    await this.api.nodes.patch(name, { metadata: { labels: { ...mark, [ZONE]: zone } }, spec: { unschedulable } });
    if (zone) this.zones.set(name, zone);
    const probe = pod(`probe-${this.epoch}`, { nodeSelector: mark, tolerations: [{ operator: 'Exists' }] });
    const { metadata } = await this.api.pods(`${this.given.id}-infra`).create(probe);
    await until(() => this.watch.items.get(`${metadata.namespace}/${metadata.name}`)?.spec.nodeName, PATIENCE);
  }

  /** Whether the Eviction API let it go. It answers 500 for a Pod with two budgets. */
  async evict({ metadata: { name, uid } }: V1Pod): Promise<boolean> {
    const eviction = {
      apiVersion: 'policy/v1',
      kind: 'Eviction',
      metadata: { name },
      deleteOptions: { preconditions: { uid } },
    };
    const path = `${this.api.pods(this.given.id).path}/${name}/eviction`;
    const gone = await this.api.request('POST', path, eviction).catch(ignoring(429, 500));
    if (gone) this.deleted.add(uid);
    return Boolean(gone);
  }

  /** Waits until nothing is under way. A Pending Pod may just await its next try, so `afresh` has each made anew. */
  async settle(afresh = false): Promise<void> {
    await until(() => this.isSettled(), { ...PATIENCE, what: `${this.given.id} to settle` });
    const pending = afresh ? this.pods().filter(({ spec }) => !spec.nodeName) : [];
    if (pending.length === 0) return;
    const placed = () => this.pods().filter(({ spec }) => spec.nodeName).length;
    const before = placed();
    for (const { metadata } of pending) {
      const preconditions = { uid: metadata.uid, resourceVersion: metadata.resourceVersion };
      const deleting = this.api.pods(this.given.id).delete(metadata.name, { preconditions });
      if (await deleting.then(() => true, ignoring(409))) this.deleted.add(metadata.uid);
    }
    await this.settle();
    if (placed() > before) await this.settle(true);
  }

  private async isSettled(): Promise<boolean> {
    const { id, workloads } = this.given;
    const pods = this.pods();
    const runs = ({ metadata, spec }: V1Pod) =>
      !this.down.has(spec.nodeName) && !this.crashing.has(metadata.name) && !this.crashing.has(metadata.labels.app);
    const unreported = pods.filter(
      (each) => each.spec.nodeName && (each.status.phase === 'Pending' || isReady(each) !== runs(each)),
    );
    const report = (each: V1Pod) => {
      const status = { phase: 'Running', conditions: [{ type: 'Ready', status: runs(each) ? 'True' : 'False' }] };
      const { name, resourceVersion } = each.metadata;
      return this.api.pods(id).patch(`${name}/status`, { metadata: { resourceVersion }, status });
    };
    await Promise.all(unreported.map((each) => report(each).catch(ignoring(404, 409))));
    if (unreported.length > 0 || pods.some((each) => this.deleted.has(each.metadata.uid) || !isJudged(each)))
      return false;

    const of = (app: string) => pods.filter(({ metadata }) => metadata.labels.app === app);
    const isComplete = ({ name, kind, replicas }) => {
      if (kind !== 'StatefulSet') return of(name).length === replicas;
      const inOrder = Array.from({ length: replicas }, (_, i) =>
        pods.find(({ metadata }) => metadata.name === `${name}-${i}`),
      );
      const first = inOrder.findIndex((each) => !each || !isReady(each));
      return first < 0 || inOrder[first] !== undefined;
    };
    if (!workloads.every(isComplete)) return false;
    // The disruption controller follows only one of a Pod's two budgets, and the Eviction API asks neither.
    const sole = workloads.flatMap(({ name, budgets }) => (budgets.length === 1 ? `${name}-0` : []));
    const all = sole.length > 0 ? await this.api.budgets(id).list() : [];
    const budgets = all.filter(({ metadata }) => sole.includes(metadata.name));
    return budgets.every(({ spec, status }) => {
      const { app } = spec.selector.matchLabels;
      const expected = spec.minAvailable ? of(app).length : workloads.find(({ name }) => name === app).replicas;
      const healthy = of(app).filter(isReady).length;
      const allowed = Math.max(0, healthy - status.desiredHealthy);
      const counted = status.observedGeneration && (status.expectedPods === expected || of(app).length === 0);
      return (
        counted && status.currentHealthy === healthy && status.disruptionsAllowed === allowed && !status.disruptedPods
      );
    });
  }

  async remove(): Promise<void> {
    const { api } = this;
    const { id } = this.given;
    const own = { labelSelector: `${WORLD} in (${id},${id}-infra)` };
    await Promise.all([api.replicaSets(id), api.statefulSets(id), api.budgets(id)].map((each) => each.wipe()));
    await Promise.all([api.pods(id).wipe(), api.pods(`${id}-infra`).wipe(), api.nodes.wipe(own)]);
  }
}
