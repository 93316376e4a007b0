import { parseConfig } from '../../../ccm/config/load.ts';
import { labelsInUse, nodePolicy } from '../../../ccm/state/node-policy.ts';
import { trimNode, UNINITIALIZED_TAINT } from '../../../ccm/state/tenant-node.ts';
import { ApiError } from '../../../informers/api/errors.ts';
import type { Host, InstanceLookup } from '../../../providers/instances.ts';
import { EPOCH } from './clock.ts';

export const ZONE = 'topology.kubernetes.io/zone';
export const BETA_ZONE = 'failure-domain.beta.kubernetes.io/zone';
export const REGION = 'topology.kubernetes.io/region';
export const CLUSTER = 'cluster.x-k8s.io/cluster-name';
export const TAINT = { key: UNINITIALIZED_TAINT, value: 'true', effect: 'NoSchedule' };

export const configOf = (settings = {}) => parseConfig(JSON.stringify(settings)).config;
export const policyOf = (settings = {}) => nodePolicy(configOf(settings));

export const trimmed = (node, settings = {}) => trimNode(node, labelsInUse(policyOf(settings), []));

export function aNode({ name = 'w1', labels = {}, annotations = {}, ips = [], ready = true, ...spec } = {}) {
  return {
    metadata: { name, labels, annotations, creationTimestamp: new Date(EPOCH).toISOString() },
    spec,
    status: {
      addresses: [...ips.map((address) => ({ type: 'InternalIP', address })), { type: 'Hostname', address: name }],
      conditions: [{ type: 'Ready', status: ready ? 'True' : 'Unknown' }],
    },
  };
}

export function aVmi({ name = 'w1', host = 'h1', labels = {}, annotations = {}, spec = {}, ...status } = {}) {
  return {
    metadata: { name, labels, annotations, creationTimestamp: new Date(EPOCH).toISOString() },
    spec,
    status: { phase: 'Running', nodeName: host, interfaces: [{ name: 'default', ipAddress: '10.1.0.1' }], ...status },
  };
}

/** The launcher Pod of a stored VMI, on its host. */
export function aLauncher(
  { metadata, status: { nodeName } },
  { name = `virt-launcher-${metadata.name}`, ...status } = {},
) {
  return {
    metadata: {
      name,
      namespace: metadata.namespace,
      labels: { 'kubevirt.io': 'virt-launcher', 'kubevirt.io/created-by': metadata.uid },
      annotations: { 'kubevirt.io/domain': metadata.name },
    },
    spec: { nodeName },
    status: { phase: 'Running', ...status },
  };
}

/** A placed instance on a known host, whose labels are the first argument. */
export function placed(
  labels = {},
  { addresses = [], hidden = [], ...instance } = {},
  host: Partial<Host> = {},
): InstanceLookup {
  return {
    state: 'found',
    host: { state: 'known', host: { labels, taints: [], cordoned: false, ...host } },
    instance: {
      ...{
        name: 'w1',
        uid: 'u1',
        createdAt: EPOCH,
        deleting: false,
        providerID: 'kubevirt://w1',
        power: 'running',
        host: 'h1',
      },
      addresses: { byInterface: [addresses], guesses: [], all: addresses, hidden, excludedCIDRs: [] },
      ...instance,
    },
  };
}

export const onHostThatIs = (state: 'pending' | 'unreadable') => ({ ...placed(), host: { state } }) as InstanceLookup;
export const MISSING: InstanceLookup = { state: 'missing', reason: 'VMINotFound' };

/** Makes a fake server refuse each request whose method and path match. */
export const refuse =
  (code: number, pattern = /./) =>
  ({ method, path }) => {
    if (pattern.test(`${method} ${path}`)) throw new ApiError(code, {});
  };
