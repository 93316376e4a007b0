import { distinctUntilChanged, map, skip, Subject, type Observable } from 'rxjs';
import { isFresh, type View } from '../../../informers/cache/view.ts';
import { mergeLasting } from '../../../informers/merge.ts';
import { subscribeUntil } from '../../../informers/until.ts';
import type { VmiIndex } from '../instances/match.ts';
import type { Vmi } from '../instances/vmi.ts';

/** Whether the selector of our infra Services fits a running VMI. Counted as VMIs change: every Service asks. */
export class Workers {
  /** Fires when `lacking` changes. */
  readonly changes: Observable<unknown>;
  private readonly vmis: View<Vmi, VmiIndex>;
  private readonly names = new Set<string>();

  constructor(vmis: View<Vmi, VmiIndex>, clusterName: string, signal: AbortSignal) {
    this.vmis = vmis;
    const counted = new Subject<void>();
    const count = (name: string, vmi: Vmi | undefined): void => {
      const mayRun = vmi?.power === 'running' || vmi?.power === 'unknown';
      if (mayRun && vmi.worker && vmi.cluster === clusterName) this.names.add(name);
      else this.names.delete(name);
      counted.next();
    };
    for (const vmi of vmis.by('worker', clusterName)) count(vmi.name, vmi);
    subscribeUntil(signal, vmis.changes, ({ key, after }) => count(key, after));
    this.changes = mergeLasting(vmis.freshnesses, counted).pipe(
      map(() => this.lacking),
      distinctUntilChanged(),
      skip(1),
    );
  }

  /** False where VMIs are not followed, as when only Services are served. */
  get lacking(): boolean {
    return isFresh(this.vmis) && this.names.size === 0;
  }
}
