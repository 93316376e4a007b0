// A generated cluster's hosts and launcher Pods, which the real scheduler places.
import { Hosts, ZONE } from '../../../hack/lab/hosts.ts';
import type { V1Node, V1Pod } from '../../../hack/lab/objects.ts';
import { bootPod, targetPod } from '../../../hack/lab/virt/launcher.ts';
import { until } from '../../../hack/lab/wait.ts';
import type { Generated } from './generate.ts';
import { isJudged, PATIENCE, type Tenant } from './tenant.ts';

export type Vm = Generated['vms'][number];

export class Infra {
  readonly hosts = new Map<string, V1Node>();
  readonly launchers = new Map<string, V1Pod>();
  private readonly pods;

  constructor(private readonly tenant: Tenant) {
    this.pods = tenant.api.pods(`${tenant.given.id}-infra`);
  }

  async create(): Promise<void> {
    const { api, given } = this.tenant;
    await Promise.all([
      ...given.hosts.map(async ({ name, ...host }) => this.hosts.set(name, await new Hosts(api).add(name, host))),
      ...given.vms.map(async ({ name, vmi }) =>
        this.launchers.set(name, await this.make(bootPod(vmi, vmi.status.nodeName))),
      ),
    ]);
  }

  async stop({ name }: Vm): Promise<void> {
    await this.remove(this.launchers.get(name));
  }

  /** Whether it found a host. Its Node then has that host's zone. */
  async start(vm: Vm): Promise<boolean> {
    return this.launch(vm, bootPod(vm.vmi));
  }

  async migrate(vm: Vm): Promise<boolean> {
    const source = this.launchers.get(vm.name);
    const migration = { metadata: { name: vm.name, uid: vm.name }, spec: { vmiName: vm.name } };
    const moved = await this.launch(vm, targetPod(vm.vmi, migration, source, this.hosts.get(source.spec.nodeName)));
    if (moved) await this.remove(source);
    return moved;
  }

  private async launch({ name }: Vm, launcher: V1Pod): Promise<boolean> {
    const { metadata } = await this.make(launcher);
    const judged = await until(() => {
      const seen = this.tenant.watch.items.get(`${metadata.namespace}/${metadata.name}`);
      return seen && isJudged(seen) && seen;
    }, PATIENCE);
    const host = this.hosts.get(judged.spec.nodeName);
    if (!host) await this.remove(judged);
    const zone = host?.metadata.labels[ZONE];
    if (host && zone !== this.tenant.zones.get(name)) await this.tenant.editNode(name, { zone });
    return host !== undefined;
  }

  private make({ metadata, spec }: V1Pod): Promise<V1Pod> {
    return this.pods.create({ metadata, spec: { ...spec, terminationGracePeriodSeconds: 0 } });
  }

  private remove({ metadata }: V1Pod): Promise<unknown> {
    return this.pods.delete(metadata.name);
  }
}
