import type { Vmi } from '../../../providers/kubevirt/instances/vmi.ts';
import type { Machine, Machines } from '../../../providers/kubevirt/machines.ts';
import { zoneOf } from '../../scheduling/topology.ts';
import { isUninitialized, type TenantNode } from '../../state/tenant-node.ts';
import type { Census, Problem } from './health.ts';

/** A Node, a machine, or both. */
export interface Worker {
  name: string;
  node?: TenantNode;
  machine?: Machine;
}

export interface Workforce {
  workers: readonly Worker[];
  /** If not, no worker has its Node. */
  nodesKnown: boolean;
  machines: Pick<Machines, 'namespace' | 'host' | 'hosts' | 'hostRulesOf'>;
  /** By the infra cluster's clock. */
  now: number;
}

/** A new machine gets this long for its disks, its boot and its kubelet. */
const TIME_TO_JOIN = 900_000;

export const isStopped = ({ stopped, instance }: Machine): boolean =>
  stopped === 'halted' || (stopped === 'idle' && !instance?.failed);

const shouldRun = ({ node, machine }: Worker): boolean =>
  !node?.deleting && !(machine && (machine.deleting || isStopped(machine)));

function faultOf(instance: Vmi | undefined): string | undefined {
  if (!instance || instance.power === 'stopped') return instance?.failed ? 'has failed' : 'is not running';
  if (instance.deleting) return 'is shutting down';
  if (instance.power === 'starting') return instance.host ? 'is starting' : 'is waiting for a host';
  // A VMI reads not Ready for a moment as it migrates.
  const unready = instance.power === 'unknown' || (instance.unready && instance.migration !== 'running');
  return unready ? 'is not Ready' : undefined;
}

const inWords = (time: string): string => (time ? ` since ${time.slice(0, 10)} ${time.slice(11, 16)} UTC` : '');

function outageOf({ name, node, machine }: Worker, { machines, nodesKnown, now }: Workforce): Problem | undefined {
  const subject = machine?.name ?? name;
  const { host = '', createdAt = now } = machine?.instance ?? {};
  const since = host ? machines.host(host)?.notReadySince : undefined;
  if (since !== undefined) {
    const message = `${name}: its host ${host} has been NotReady${inWords(since)}`;
    const fix = `Bring the host back. Once you know that it is off, its VMs start elsewhere after: kubectl taint node ${host} node.kubernetes.io/out-of-service=nodeshutdown:NoExecute`;
    const lasted = Math.max(0, now - Date.parse(since)) || 0;
    return { health: 'Degraded', reason: 'HostDown', subject, message, fix, lasted };
  }
  const fault = machine && faultOf(machine.instance);
  if (fault) {
    const fix = `See why with: kubectl -n ${machines.namespace} describe vm,vmi ${machine.name}`;
    const dueIn = node ? 0 : machine.createdAt + TIME_TO_JOIN - now;
    return { health: 'Degraded', reason: 'VMDown', subject, message: `${name}: its VM ${fault}`, fix, dueIn };
  }
  const logIn = machine && `Look at the guest's kubelet: virtctl -n ${machines.namespace} console ${machine.name}`;
  if (!node) {
    if (!nodesKnown || !machine?.worker || !logIn) return undefined;
    const [message, dueIn] = [`${name}: its VM runs, and no Node has joined`, createdAt + TIME_TO_JOIN - now];
    return { health: 'Degraded', reason: 'NodeMissing', subject, message, fix: logIn, dueIn };
  }
  // The node controller speaks for one that waits.
  if (isUninitialized(node) || (node.ready && machine)) return undefined;
  const fix = logIn ?? 'Delete the Node if its VM is gone. If it is no VM, label it ccm.kubevirt.io/managed=false.';
  return node.ready
    ? { health: 'Unknown', reason: 'VMUnknown', subject, message: `${name}: no VM matches this Node`, fix }
    : { health: 'Degraded', reason: 'NodeNotReady', subject, message: `${name}: its Node is NotReady`, fix };
}

/** The workers that should run, and do not. */
export const outagesOf = (workforce: Workforce): Problem[] =>
  workforce.workers.filter(shouldRun).flatMap((worker) => outageOf(worker, workforce) ?? []);

export interface Running extends Worker {
  machine: Machine;
  instance: Vmi;
  host: string;
}

/** Those whose machines are up. */
export function runningIn({ workers, machines }: Workforce): Running[] {
  return workers.filter(shouldRun).flatMap((worker) => {
    const { machine } = worker;
    const instance = machine?.instance;
    if (!machine || !instance?.host || faultOf(instance)) return [];
    const { host } = instance;
    return machines.host(host)?.notReadySince === undefined ? { ...worker, machine, instance, host } : [];
  });
}

export function censusOf(workforce: Workforce): Census {
  const { workers, nodesKnown, machines } = workforce;
  const running = runningIn(workforce);
  const hosts = [...new Set(running.map(({ host }) => host))].map((name) => machines.host(name));
  // A Node reads Ready for most of a minute after its guest has stopped.
  const ready = [...running, ...workers.filter(({ machine }) => !machine)].filter(
    ({ node }) => node?.ready && !isUninitialized(node),
  );
  const read = hosts.filter((host) => host !== undefined);
  return {
    ...(nodesKnown && { nodes: { ready: ready.length, total: workers.filter(({ node }) => node).length } }),
    hosts: hosts.length,
    ...(read.length === hosts.length && { zones: new Set(read.flatMap((host) => zoneOf(host) ?? [])).size }),
  };
}
