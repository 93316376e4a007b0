import type { Api, Collection } from '../api.ts';
import { ignoring } from '../client.ts';
import type { V1Pod } from '../objects.ts';
import { addressed, asTarget, defineLauncher, DOMAIN, inPhase, NODE_NAME } from './launcher.ts';
import type { Settings, VMI } from './types.ts';

interface Launcher {
  pod: string;
  host?: string;
  ips?: string[];
}

/** A VMI's Pods: the one that holds its guest, a migration's target, and those that have finished. */
interface Launched {
  current: Launcher;
  target?: Launcher;
  finished: Launcher[];
}

/** The launcher Pods of the step-by-step simulator. A step for a VMI without one does nothing. */
export class Launchers {
  readonly pods: Collection<V1Pod>;
  /** By the VMI's UID. */
  private readonly launched = new Map<string | undefined, Launched>();

  constructor(
    private readonly infra: Api,
    namespace: string,
    private readonly settings: Settings,
  ) {
    this.pods = infra.pods(namespace);
  }

  /** Every Pod of this machine, also of VMIs that it had before. */
  async of(name: string): Promise<V1Pod[]> {
    return (await this.pods.list()).filter(({ metadata }) => metadata?.annotations?.[DOMAIN] === name);
  }

  async create(vmi: VMI, host?: string): Promise<void> {
    if (!this.settings.launcherPods) return;
    this.launched.set(vmi.metadata?.uid, { current: await this.make(defineLauncher(vmi), host), finished: [] });
  }

  async bind(vmi: VMI, host: string): Promise<void> {
    const current = this.find(vmi)?.current;
    if (!current || current.host) return;
    const binding = { metadata: { name: current.pod }, target: { name: host } };
    await this.infra.request('POST', `${this.pods.path}/${current.pod}/binding`, binding).catch(ignoring(404));
    current.host = host;
  }

  /** Running and Ready, with these addresses. */
  async run(vmi: VMI, ips: string[]): Promise<void> {
    const current = this.find(vmi)?.current;
    await this.start(current, ips, current?.host);
  }

  /** The target has the source's addresses unless it is given others. */
  async addTarget(vmi: VMI, uid: string, host: string, ips?: string[]): Promise<void> {
    const launched = this.find(vmi);
    if (!launched) return;
    const migration = { name: `migration-${uid.slice(0, 5)}`, uid };
    launched.target = await this.make(asTarget(defineLauncher(vmi), migration, vmi.status?.nodeName ?? ''), host);
    await this.start(launched.target, ips ?? launched.current.ips ?? []);
  }

  /** The Pod that does not get the guest finishes, and stays. */
  async endMigration(vmi: VMI, succeeded: boolean): Promise<void> {
    const launched = this.find(vmi);
    if (!launched?.target) return;
    const [kept, left] = succeeded ? [launched.target, launched.current] : [launched.current, launched.target];
    this.launched.set(vmi.metadata?.uid, { current: kept, finished: [...launched.finished, left] });
    await this.report(left, inPhase(succeeded ? 'Succeeded' : 'Failed'));
    if (succeeded) await this.report(kept, {}, kept.host);
  }

  /** Terminating, and still Running. */
  async terminate(vmi: VMI): Promise<void> {
    const current = this.find(vmi)?.current;
    if (current) await this.pods.delete(current.pod);
  }

  async end(vmi: VMI, phase: string): Promise<void> {
    await this.report(this.find(vmi)?.current, inPhase(phase));
  }

  async remove(vmi: VMI): Promise<void> {
    const { current, target, finished = [] } = this.find(vmi) ?? {};
    this.abandon(vmi);
    for (const each of [current, target, ...finished])
      if (each) await this.pods.delete(each.pod, { gracePeriodSeconds: 0 });
  }

  /** Running and not Ready, as the node controller leaves it when its host falls silent. */
  async unready(vmi: VMI): Promise<void> {
    await this.report(this.find(vmi)?.current, inPhase('Running', false));
  }

  /** No later step touches this VMI's Pods. */
  abandon(vmi: VMI): void {
    this.launched.delete(vmi.metadata?.uid);
  }

  private find({ metadata }: VMI): Launched | undefined {
    return this.launched.get(metadata?.uid);
  }

  private async make({ metadata, spec }: V1Pod, host?: string): Promise<Launcher> {
    const placed = { containers: [], ...spec, nodeName: host };
    return { pod: (await this.pods.create({ metadata, spec: placed })).metadata?.name ?? '', host };
  }

  private async start(launcher: Launcher | undefined, ips: string[], host?: string): Promise<void> {
    if (launcher) launcher.ips = ips;
    await this.report(launcher, { ...inPhase('Running'), ...addressed(ips) }, host);
  }

  private async report(launcher: Launcher | undefined, status: object, host?: string): Promise<void> {
    // Tests also name hosts as no label could.
    const metadata = { labels: { [NODE_NAME]: host?.match(/^[\w.-]{0,62}[a-z\d]/i)?.[0] } };
    if (launcher) await this.pods.patch(`${launcher.pod}/status`, { metadata, status }).catch(ignoring(404));
  }
}
