import { isDeepStrictEqual } from 'node:util';
import { map, Subject as Emitter, type Observable } from 'rxjs';
import { keyOf } from '../../../informers/cache/store.ts';
import { isFresh, type Changed } from '../../../informers/cache/view.ts';
import { onAbort } from '../../../informers/clock.ts';
import { mergeLasting } from '../../../informers/merge.ts';
import { subscribeUntil } from '../../../informers/until.ts';
import type { ReconcileContext, Controller } from '../../runtime/controller.ts';
import { AWAITING_FRESH_CACHES, done, type ObjectEvent, type Outcome } from '../../runtime/outcome.ts';
import { gauge, type SetGauge } from '../../telemetry/meter.ts';
import type { ControllerContext } from '../descriptor.ts';
import { needed } from '../../state/context.ts';
import { PODS } from '../maintenance/pods.ts';
import { tenantNodes, type Nodes } from '../../state/nodes.ts';
import { Ahead } from './ahead.ts';
import { Departed } from './departed.ts';
import { Findings } from './findings.ts';
import { Looks } from './looks.ts';
import { OverLimit } from '../../scheduling/limits.ts';
import { mismatches, spreadLost } from './notices.ts';
import { Pace } from './pace.ts';
import { VOLUMES } from './reads.ts';
import { Rights } from './rights.ts';
import { Room } from './room.ts';
import { tenantStranding, type Stranding } from '../../state/stranding.ts';
import { Suspects } from './suspects.ts';

export const ZONE_METRICS = {
  pods: gauge('kubevirt_ccm_stranded_pods', 'Pods whose nodeSelector or node affinity no longer fits their Node.'),
  volumes: gauge('kubevirt_ccm_stranded_volumes', 'Volumes that no longer fit the Node that uses them, or any Node.'),
};

/** Of each kind. The metrics count all. */
const MOST_WARNED = 200;

// The queue's keys: three kinds of work, a Node that may be migrating, and a Pod or claim that is warned of.
const [NEAR, SURVEY, JUDGE] = ['near', 'survey', 'judge'];
const AHEAD = 'ahead/';
const keyOfWarning = ({ subject }: ObjectEvent): string => `${subject.kind ?? ''}/${keyOf(subject)}`;

/** Tells a tenant what the moves of its VMs strand. It writes nothing but Events. */
export class ZoneController implements Controller {
  readonly wakeUps: Observable<Changed>;
  private readonly context: ControllerContext;
  private readonly woken = new Emitter<Changed>();
  private readonly nodes: Nodes;
  private readonly stranding: Stranding;
  private readonly rights: Rights;
  private readonly findings: Findings;
  private readonly ahead: Ahead;
  private readonly paces: Map<string, Pace>;
  private warnings = new Map<string, ObjectEvent>();
  /** Whether the last survey, or anything since, was over a limit. */
  private overLimit = false;

  constructor(context: ControllerContext) {
    const { client, clock, cloud, memory, signal } = context;
    const nodes = context.use(tenantNodes);
    this.context = context;
    this.nodes = nodes;
    this.stranding = context.use(tenantStranding);
    this.rights = new Rights(context);
    this.paces = new Map([NEAR, SURVEY, JUDGE].map((key) => [key, new Pace(clock)]));
    const departed = new Departed(clock, signal, () => this.woken.next([NEAR]));
    const suspects = new Suspects(context, departed, () => this.woken.next([JUDGE]));
    const room = new Room({ api: client, clock, signal, memory, kept: () => suspects.bytes() });
    const looks = new Looks(room, this.rights);
    this.findings = new Findings(nodes, looks, suspects);
    this.ahead = new Ahead(nodes, needed(cloud.placements, 'instances'), looks, new Pace(clock));

    subscribeUntil(signal, nodes.cache.changes, (change) => {
      if (this.findings.agenda.note(change)) this.woken.next([NEAR]);
      if (suspects.any) this.woken.next([JUDGE]);
    });
    onAbort(signal, () => this.stranding.publish(undefined));
    const aheadKeys = (names: Changed): Changed => (names === 'all' ? names : names.map((name) => AHEAD + name));
    this.wakeUps = mergeLasting(this.woken, nodes.wakeUps.pipe(map(aheadKeys)));
  }

  keys(): string[] {
    return [NEAR, JUDGE, ...this.nodes.cache.keys().map((name) => AHEAD + name)];
  }

  concerns(key: string): boolean {
    return !key.startsWith(AHEAD) || this.ahead.concerns(key.slice(AHEAD.length));
  }

  async reconcile(key: string, ctx: ReconcileContext): Promise<Outcome> {
    if (key.startsWith(AHEAD)) return this.withinLimits(() => this.ahead.reconcile(key.slice(AHEAD.length), ctx));
    const pace = this.paces.get(key);
    if (!pace) return this.warn(key, ctx);
    if (!isFresh(this.nodes.cache)) return AWAITING_FRESH_CACHES;
    return pace.run(async () => {
      await this.withinLimits(() => this.workloads(key, ctx));
      this.publish();
      // The survey comes second, so that its pages do not delay the first Warnings.
      if (key !== JUDGE && this.findings.surveyIsDue) this.woken.next([SURVEY]);
      if (key === SURVEY && this.findings.nearIsDue) this.woken.next([NEAR]);
      // A look that is given up judges nothing, yet it ends the wait for successors.
      if (key === NEAR && this.overLimit) this.woken.next([JUDGE]);
      return done();
    });
  }

  measure(set: SetGauge): void {
    set(ZONE_METRICS.pods, this.findings.found.pods.length);
    set(ZONE_METRICS.volumes, this.findings.found.volumes.length);
  }

  private async workloads(key: string, ctx: ReconcileContext): Promise<Outcome> {
    const { findings } = this;
    if (key === JUDGE) findings.judge();
    else if (key === NEAR && findings.nearIsDue) await findings.lookNear();
    else if (key === SURVEY && findings.surveyIsDue) {
      const lost = await findings.survey();
      this.overLimit = false;
      for (const each of lost.slice(0, MOST_WARNED)) ctx.report({ warning: spreadLost(each) });
    }
    // Not before the first survey is over, so that one line covers all that it was refused.
    if (findings.agenda.surveyed) this.rights.tell();
    return done();
  }

  private async withinLimits(workloads: () => Promise<Outcome>): Promise<Outcome> {
    try {
      return await workloads();
    } catch (error) {
      if (!(error instanceof OverLimit)) throw error;
      if (!this.overLimit) this.context.log.warn('Too much to look for stranded work', { cause: error.message });
      this.overLimit = true;
      return done();
    }
  }

  private publish(): void {
    const { agenda, found } = this.findings;
    const before = this.warnings;
    this.warnings = new Map(mismatches(found, MOST_WARNED).map((warning) => [keyOfWarning(warning), warning]));
    const keys = [...new Set([...before.keys(), ...this.warnings.keys()])];
    this.woken.next(keys.filter((key) => !isDeepStrictEqual(before.get(key), this.warnings.get(key))));
    const partial = this.overLimit || this.rights.lacks(PODS) || this.rights.lacks(VOLUMES);
    this.stranding.publish({ found, partial, isPending: (node) => !agenda.surveyed || agenda.moved.has(node) });
  }

  private warn(key: string, ctx: ReconcileContext): Outcome {
    const warning = this.warnings.get(key);
    if (warning) ctx.warn(warning.subject, [warning]);
    else ctx.clearWarnings();
    return done();
  }
}
