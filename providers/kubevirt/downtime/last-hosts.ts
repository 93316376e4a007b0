import type { Change } from '../../../informers/cache/store.ts';
import type { Vmi } from '../instances/vmi.ts';

/** Where a VM's guest may be, if it has not really stopped. */
export interface LastHosts {
  hosts: readonly string[];
  /** Since when the VM has had no VMI that may run. */
  since?: number;
}

/** A VM that has failed to start on more hosts than this is not followed further. */
const MOST_HOSTS = 16;

/**
 * A VMI that waits for a host has no guest, however long it waits: KubeVirt names the host before it starts one. If it
 * gets a host after our live read, that is as with a stopped VM that is started then. A kubelet that reports first makes
 * our write fail, and one that reports later finds the taint, and starts none of the Pods that it frees.
 */
export const mayRun = (vmi: Vmi | undefined): boolean =>
  vmi !== undefined && vmi.power !== 'stopped' && (vmi.power !== 'starting' || vmi.host !== undefined);

/**
 * The hosts after one more state of a VMI, or nothing if they are not known. A guest that runs starts them afresh; `LeftBehind`
 * keeps those that are still in doubt. One may fail to start just because the last, cut off, still holds its disk.
 */
function hostsAfter(earlier: LastHosts['hosts'] | undefined, vmi: Vmi | undefined): LastHosts['hosts'] | undefined {
  if (!vmi?.host) return earlier;
  const here = vmi.targetHost ? [vmi.host, vmi.targetHost] : [vmi.host];
  if (vmi.power === 'running') return here;
  if (!earlier) return vmi.power === 'stopped' && !vmi.neverRan ? here : undefined;
  const all = [...new Set([...earlier, ...here])];
  return all.length > MOST_HOSTS ? undefined : all;
}

/** The last hosts after a change that the watch has brought. A running VMI needs none: it says itself where it is. */
export function follow(
  lastHosts: LastHosts | undefined,
  { before, last, after }: Pick<Change<Vmi>, 'before' | 'last' | 'after'>,
  now: number,
): LastHosts | undefined {
  const hosts = [before, last, after].reduce(hostsAfter, lastHosts?.hosts);
  if (!hosts || after?.power === 'running') return undefined;
  return { hosts, since: mayRun(after) ? undefined : (lastHosts?.since ?? now) };
}
