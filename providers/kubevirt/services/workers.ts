import { distinctUntilChanged, map, skip, Subject, type Observable } from 'rxjs';
import { labelsEqual } from '../../../informers/api/resource.ts';
import { isFresh, type View } from '../../../informers/cache/view.ts';
import { mergeLasting } from '../../../informers/merge.ts';
import { subscribeUntil } from '../../../informers/until.ts';
import type { Notice } from '../../terms.ts';
import type { VmiIndex } from '../instances/match.ts';
import type { Vmi } from '../instances/vmi.ts';
import type { ServiceSettings } from '../settings.ts';
import { workerSelector } from './fields.ts';

const WITHOUT_POD_NETWORK =
  "have no pod network, so a selector leads to their launcher Pods and not to the guests. The infra cluster's operator can set loadBalancer.selectorless and enableEPSController.";

/** Whether the selector of our infra Services leads to running guests. Counted as VMIs change: every Service asks. */
export class Workers {
  /** Fires when `notices` change. */
  readonly changes: Observable<unknown>;
  private readonly selector: string;
  private readonly reachable = new Set<string>();
  private readonly unreachable = new Set<string>();

  constructor(
    private readonly vmis: View<Vmi, VmiIndex>,
    settings: ServiceSettings,
    signal: AbortSignal,
  ) {
    this.selector = labelsEqual(workerSelector(settings));
    const counted = new Subject<void>();
    const count = (name: string, vmi: Vmi | undefined): void => {
      this.reachable.delete(name);
      this.unreachable.delete(name);
      const mayRun = vmi?.power === 'running' || vmi?.power === 'unknown';
      if (mayRun && vmi.worker && vmi.cluster === settings.clusterName) {
        (vmi.multusOnly ? this.unreachable : this.reachable).add(name);
      }
      counted.next();
    };
    for (const vmi of vmis.by('worker', settings.clusterName)) count(vmi.name, vmi);
    subscribeUntil(signal, vmis.changes, ({ key, after }) => count(key, after));
    this.changes = mergeLasting(vmis.freshnesses, counted).pipe(
      map(() => this.notices[0]?.message),
      distinctUntilChanged(),
      skip(1),
    );
  }

  /** For a Service with the selector. None where VMIs are not followed, as when only Services are served. */
  get notices(): Notice[] {
    if (!isFresh(this.vmis)) return [];
    if (this.reachable.size > 0) {
      const message = `Some connections fail: some worker VMs ${WITHOUT_POD_NETWORK}`;
      return this.unreachable.size > 0 ? [{ reason: 'BackendsUnreachable', message }] : [];
    }
    const cause =
      this.unreachable.size > 0
        ? `the worker VMs ${WITHOUT_POD_NETWORK}`
        : `no running VM has the labels ${this.selector}.`;
    return [{ reason: 'NoBackends', message: `The load balancer leads nowhere: ${cause}` }];
  }
}
