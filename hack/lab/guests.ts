import { randomUUID } from 'node:crypto';
import type { V1Node, V1NodeAddress, V1NodeCondition, V1Taint } from './objects.ts';
import type { Api } from './api.ts';
import { ignoring } from './client.ts';

export const UNINITIALIZED = 'node.cloudprovider.kubernetes.io/uninitialized';
export const SHUTDOWN = 'node.cloudprovider.kubernetes.io/shutdown';

export interface NodeSpec {
  /** false: a kubelet without --cloud-provider=external. */
  tainted?: boolean;
  ready?: boolean;
  providerID?: string;
  systemUUID?: string;
  /** The kubelet's --node-ip. */
  nodeIP?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  taints?: V1Taint[];
  addresses?: V1NodeAddress[];
  unschedulable?: boolean;
}

type NodeInfo = NonNullable<V1Node['status']>['nodeInfo'];

export const hasTaint = (node: V1Node | undefined, key: string): boolean =>
  node?.spec?.taints?.some((taint) => taint.key === key) ?? false;

export const conditionOf = (node: V1Node | undefined, type: string): V1NodeCondition | undefined =>
  node?.status?.conditions?.find((condition) => condition.type === type);

/** A silent kubelet's condition is written by the node controller, which leaves the last heartbeat as it was. */
export function readiness(ready: boolean): V1NodeCondition {
  const now = new Date();
  const [status, reason] = ready ? ['True', 'KubeletReady'] : ['Unknown', 'NodeStatusUnknown'];
  return { type: 'Ready', status, reason, ...(ready && { lastHeartbeatTime: now }), lastTransitionTime: now };
}

/** What kubelets do to the tenant's Nodes. */
export class Guests {
  constructor(private readonly tenant: Api) {}

  join(name: string, spec: NodeSpec = {}): Promise<V1Node> {
    const { tainted = true, ready = true, providerID, nodeIP, labels, annotations, taints = [], unschedulable } = spec;
    const capacity = { cpu: '4', memory: '8Gi', pods: '110' };
    const nodeInfo = { bootID: randomUUID(), systemUUID: spec.systemUUID ?? randomUUID() } as NodeInfo;
    const addresses = spec.addresses ?? [
      ...(nodeIP?.split(',') ?? []).map((address) => ({ type: 'InternalIP', address })),
      { type: 'Hostname', address: name },
    ];
    return this.tenant.nodes.create({
      metadata: {
        name,
        labels: {
          'kubernetes.io/hostname': name,
          'kubernetes.io/os': 'linux',
          'kubernetes.io/arch': 'amd64',
          ...labels,
        },
        annotations: { ...(nodeIP && tainted && { 'alpha.kubernetes.io/provided-node-ip': nodeIP }), ...annotations },
      },
      spec: {
        providerID,
        unschedulable,
        taints: [...taints, ...(tainted ? [{ key: UNINITIALIZED, value: 'true', effect: 'NoSchedule' }] : [])],
      },
      status: {
        capacity,
        allocatable: capacity,
        addresses,
        nodeInfo,
        conditions: [{ lastHeartbeatTime: new Date(), ...readiness(ready) }],
      },
    });
  }

  /** Leaves other conditions as they are. A Node that does not exist is no error. */
  async setReady(name: string, ready: boolean): Promise<void> {
    await this.report(name, readiness(ready));
  }

  async heartbeat(name: string): Promise<void> {
    await this.report(name, { type: 'Ready', lastHeartbeatTime: new Date() });
  }

  /** The first report of a kubelet after its guest has booted again. It is not Ready until its network plugin runs. */
  async boot(name: string, ready = true): Promise<void> {
    const starting = ready ? {} : { status: 'False', reason: 'KubeletNotReady' };
    await this.report(name, { ...readiness(true), ...starting }, { bootID: randomUUID() });
  }

  /**
   * Puts the last heartbeat in the past. A real shutdown takes seconds and a simulated one does not, so the old guest's
   * heartbeat could otherwise have the same timestamp as the VMI that replaces it.
   */
  async ageHeartbeat(name: string): Promise<void> {
    const last = conditionOf(await this.tenant.nodes.find(name), 'Ready')?.lastHeartbeatTime;
    const past = new Date(Date.now() - 2000);
    if (last && new Date(last) > past) await this.report(name, { type: 'Ready', lastHeartbeatTime: past });
  }

  private async report(name: string, condition: Partial<V1NodeCondition>, nodeInfo?: Partial<NodeInfo>): Promise<void> {
    const [path, patch] = [
      `${this.tenant.nodes.path}/${name}/status`,
      { status: { conditions: [condition], nodeInfo } },
    ];
    await this.tenant.request('PATCH', path, patch, 'application/strategic-merge-patch+json').catch(ignoring(404));
  }
}
