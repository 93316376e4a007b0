import type { Api } from '../api.ts';
import { conditionOf } from '../guests.ts';
import { DOMAIN } from '../kubevirt/launcher.ts';
import type { VM, VMI, VMIMigration } from '../kubevirt/types.ts';
import type { KubernetesObject, V1Node, V1Pod } from '../objects.ts';
import { until } from '../wait.ts';
import type { PoolSpec, Settings } from './settings.ts';
import { Store } from './store.ts';

const nameOf = ({ metadata }: KubernetesObject): string | undefined => metadata?.name;

/** All that the self-driving KubeVirt knows of the infra cluster. */
export class State {
  readonly vms: Store<VM>;
  readonly vmis: Store<VMI>;
  readonly pods: Store<V1Pod>;
  readonly migrations: Store<VMIMigration>;
  readonly hosts = new Map<string | undefined, V1Node>();
  readonly pools: PoolSpec[] = [];
  /** The machines whose migration has one of the slots, each with the host that it is leaving. */
  readonly slots = new Map<object, string | undefined>();
  private watches: { stop(): void }[] = [];
  private allocated = 0;

  constructor(
    readonly infra: Api,
    readonly settings: Settings,
    readonly changed: (namespace: string, machine: string) => void,
  ) {
    this.vms = new Store(infra, infra.vms, nameOf, changed);
    this.vmis = new Store(infra, infra.vmis, nameOf, changed);
    this.pods = new Store(infra, infra.pods, ({ metadata }) => metadata?.annotations?.[DOMAIN], changed);
    this.migrations = new Store(infra, infra.migrations, ({ spec }) => spec.vmiName, changed);
  }

  async start(hostChanged: () => void): Promise<void> {
    this.watches = await Promise.all([
      this.infra.nodes.watch(({ type, object }) => {
        if (type === 'DELETED') this.hosts.delete(nameOf(object));
        else this.hosts.set(nameOf(object), object);
        hostChanged();
      }),
      this.vms.watch(),
      this.vmis.watch(),
      this.pods.watch({ labelSelector: 'kubevirt.io=virt-launcher' }),
      this.migrations.watch(),
    ]);
  }

  stop(): void {
    for (const watch of this.watches) watch.stop();
  }

  isUp(host: V1Node | undefined): boolean {
    return conditionOf(host, 'Ready')?.status === 'True';
  }

  /** Waits until this cache shows a host in some state. */
  async seen(host: string, check: (node: V1Node | undefined) => boolean): Promise<void> {
    await until(() => check(this.hosts.get(host)), { what: `KubeVirt to see the host ${host}` });
  }

  nextIP(network = this.settings.podNetwork): string {
    const n = this.allocated++;
    return `${network}.${Math.floor(n / 250) % 256}.${(n % 250) + 1}`;
  }
}
