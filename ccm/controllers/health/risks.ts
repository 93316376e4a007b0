import type { Host } from '../../../providers/instances.ts';
import { isObjectName } from '../../../providers/names.ts';
import { fields, list } from '../../../providers/untrusted.ts';
import { remembered } from '../../scheduling/groups.ts';
import { tolerates } from '../../scheduling/layout.ts';
import { allows } from '../../scheduling/node-rule.ts';
import { readNodeRule, readToleration } from '../../scheduling/pod.ts';
import { zoneOf } from '../../scheduling/topology.ts';
import { AUTOSCALER_DELETION_TAINT } from '../../state/node-policy.ts';
import { hasTaint } from '../../state/tenant-node.ts';
import type { Problem } from './health.ts';
import { runningIn, type Running, type Workforce } from './outages.ts';

type Fits = (host: Host & { name: string }) => boolean;

/** Taints that come and go with a host's state say nothing of whom it is for. */
const PASSING = /^(node\.kubernetes\.io\/|kubevirt\.io\/drain$)/;

function fitsOf(hostRules: string): Fits {
  const spec = fields(JSON.parse(hostRules));
  const [rule, tolerations] = [readNodeRule(spec), list(spec.tolerations).map(readToleration)];
  const lasting = ({ taints }: Host): Host['taints'] => taints.filter(({ key }) => !PASSING.test(key));
  return (host) => allows(rule, host) && tolerates(tolerations, lasting(host));
}

function crowding(all: Running[], { machines }: Workforce, fits: (worker: Running) => Fits): Problem[] {
  const labelled = all.filter(({ machine }) => machine.worker);
  const workers = labelled.length > 0 ? labelled : all;
  const [first] = workers;
  if (!first || workers.length < 2) return [];
  const [subject, they] = ['workers', `all ${workers.length} workers`];
  const fix = `Give the VMs' template a topology spread. To move one now: virtctl -n ${machines.namespace} migrate VM`;
  if (workers.every(({ host }) => host === first.host))
    return [{ health: 'AtRisk', reason: 'SingleHost', subject, message: `${they} are on ${first.host}`, fix }];

  const zoneUnder = ({ host }: Running): string | undefined => zoneOf(machines.host(host) ?? { labels: {} });
  const zone = zoneUnder(first);
  if (!zone || workers.some((worker) => zoneUnder(worker) !== zone)) return [];
  const hosts = machines.hosts();
  if (!hosts) {
    const message = `${they} are in zone ${zone}, and we cannot tell whether others are open to them`;
    const grant = 'Let the controller list and watch nodes on the infra cluster.';
    return [{ health: 'Unknown', reason: 'HostsUnlisted', subject, message, fix: grant }];
  }
  const tests = [...new Set(workers.map(fits))];
  const elsewhere = hosts.some((host) => {
    const open = !host.cordoned && host.notReadySince === undefined;
    return open && (zoneOf(host) ?? zone) !== zone && tests.some((test) => test(host));
  });
  const message = `${they} are in zone ${zone}, and another zone is open to them`;
  return elsewhere ? [{ health: 'AtRisk', reason: 'SingleZone', subject, message, fix }] : [];
}

function pinning({ name, instance, host }: Running, hosts: readonly Parameters<Fits>[0][], fits: Fits): Problem[] {
  const pinned = (why: string, fix: string): Problem[] => [
    {
      health: 'AtRisk',
      reason: 'VMPinned',
      subject: name,
      message: `${name}: its VM cannot leave ${host}: ${why}`,
      fix,
    },
  ];
  if (instance.blocksDrains) {
    const fix =
      "The VMI's condition LiveMigratable says why. Mend that, or set evictionStrategy: LiveMigrateIfPossible.";
    return pinned('it must live-migrate, and cannot', fix);
  }
  if (hosts.length < 2 || hosts.some((other) => other.name !== host && fits(other))) return [];
  return pinned(
    'no other host fits it',
    "Widen its launcher Pod's selector, affinity or tolerations, or add such a host.",
  );
}

function leftCordoned({ name, node, instance, host }: Running, { machines }: Workforce): Problem[] {
  if (!node?.unschedulable || node.maintenance || hasTaint(node, AUTOSCALER_DELETION_TAINT)) return [];
  if (instance.eviction || machines.host(host)?.cordoned) return [];
  const message = `${name}: its Node is cordoned, and its host is not being drained`;
  const fix = `Unless someone meant it, run in the tenant: kubectl uncordon ${isObjectName(name) ? name : 'NODE'}`;
  return [{ health: 'AtRisk', reason: 'NodeCordoned', subject: name, message, fix }];
}

/** What one more fault, or the next drain, would turn into an outage. */
export function risksOf(workforce: Workforce): Problem[] {
  const { machines } = workforce;
  const running = runningIn(workforce);
  const hosts = machines.hosts() ?? [];
  const tests = new Map<string, Fits>();
  const fits = ({ instance }: Running): Fits => {
    const hostRules = machines.hostRulesOf(instance) ?? '{}';
    return remembered(tests, hostRules, () => fitsOf(hostRules));
  };
  return [
    ...crowding(running, workforce, fits),
    ...running.flatMap((worker) => [...pinning(worker, hosts, fits(worker)), ...leftCordoned(worker, workforce)]),
  ];
}
