import { EMPTY, filter } from 'rxjs';
import { isFresh, wakeUps } from '../../informers/cache/view.ts';
import { mergeLasting } from '../../informers/merge.ts';
import type { Machine, Machines } from '../machines.ts';
import type { InfraCaches } from './caches.ts';
import type { Hosts } from './instances/hosts.ts';
import { isForeign } from './instances/match.ts';
import { hasEnded } from './launcher-pod.ts';

/** KubeVirt keeps this on the hosts that can run VMs, and starts them nowhere else. */
const SCHEDULABLE = 'kubevirt.io/schedulable';

interface Scope {
  /** Where the caches span namespaces. */
  namespace?: string;
  clusterName?: string;
  /** These are read one by one where they may not be watched. */
  hosts?: Hosts;
}

export function kubeVirtMachines(caches: InfraCaches, { namespace, clusterName, hosts }: Scope): Machines {
  const only = (machine: { cluster?: string }): boolean => !isForeign(machine, clusterName);
  const [vmis, vms] = [caches.vmis.view({ namespace, only }), caches.vms.view({ namespace, only })];
  const launchers = caches.launchers.view({ namespace });
  const watched = caches.hosts?.view();
  const hostChanges = hosts?.changes ?? (watched ? wakeUps(watched, ({ name }) => [name]) : EMPTY);

  function get(name: string): Machine | undefined {
    const [vm, instance] = [vms.get(name), vmis.get(name)];
    const owner = vm ?? instance;
    if (!owner) return undefined;
    const { createdAt, deleting } = owner;
    return { name, worker: (instance ?? owner).worker, createdAt, deleting, stopped: vm?.stopped, instance };
  }

  return {
    get namespace() {
      return namespace ?? vmis.resource.namespace ?? '';
    },
    caches: caches.needed.includes(caches.vms) ? [vmis, vms] : [vmis],
    changes: mergeLasting(
      vmis.changes,
      vms.changes,
      hostChanges.pipe(filter((names) => names === 'all' || names.some((name) => vmis.by('host', name).length > 0))),
    ),
    labelled() {
      const found = clusterName ? [...vms.by('cluster', clusterName), ...vmis.by('worker', clusterName)] : [];
      return [...new Set(found.map(({ name }) => name))].flatMap((name) => get(name) ?? []);
    },
    get,
    host(name) {
      const lookup = hosts?.lookup(name);
      return lookup?.state === 'known' ? lookup.host : watched?.get(name);
    },
    hosts() {
      if (!watched || !isFresh(watched)) return undefined;
      const all = watched.values();
      const marked = all.filter(({ labels }) => SCHEDULABLE in labels);
      return marked.length > 0 ? marked : all;
    },
    hostRulesOf({ uid, host, hostRules }) {
      const pod = launchers.by('vmiUID', uid).find((each) => each.host === host && !hasEnded(each));
      return pod ? pod.hostRules : hostRules;
    },
  };
}
