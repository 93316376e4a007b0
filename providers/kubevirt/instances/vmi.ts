import { identify, type Indexes, type RawObject, type Stored } from '../../../informers/cache/store.ts';
import type { Instance } from '../../instances.ts';
import { CLUSTER_LABEL } from '../../names.ts';
import { fields, list, someText, type Fields } from '../../untrusted.ts';
import { preferenceIn, recordOf, templateAffinity, type ZonePreference } from '../kept-zones/affinity.ts';
import { ownersOfTerms, type Owners } from '../kept-zones/ownership.ts';
import { hostRulesIn } from '../launcher-pod.ts';
import { ROLE_LABEL } from '../settings.ts';
import { recordsOn, type VmRecords } from '../vm-records.ts';
import { DEFAULT_ADDRESS_SETTINGS, networksOf, reportOf, type Networks } from './networks.ts';

export const VMIS = { group: 'kubevirt.io', version: 'v1', plural: 'virtualmachineinstances' };
export const VMS = { group: 'kubevirt.io', version: 'v1', plural: 'virtualmachines' };
export const SCHEME = 'kubevirt://';

export interface Vmi extends Stored, Instance, VmRecords {
  /** KubeVirt says so, as when it is paused or its host is dead. */
  unready: boolean;
  failed?: true;
  /** The host that its last migration took it from. */
  cameFrom?: string;
  /** It must live-migrate, and cannot. */
  blocksDrains?: true;
  /** See `hostRulesIn`. */
  hostRules?: string;
  controlPlane?: true;
  evictionStrategy?: string;
  migratable: boolean;
  /** The host that the operator lets it leave at once. */
  leave?: string;
  cluster?: string;
  worker: boolean;
  /** The guest's, where that is not the VMI's name. */
  hostname?: string;
  /** The firmware's, in lower case. */
  uuid?: string;
  networks: Networks;
  /** Its chosen interface is on the pod network, where addresses are reused. */
  onPodNetwork: boolean;
  /** The zone that our term in its affinity names, which is the one that a migration heeds. */
  preferredZone?: string;
  /** No network of its guest is the one that its launcher Pod has its address on. */
  multusOnly?: true;
  /** It has ended without having run. */
  neverRan?: true;
  /** Its host has said that the guest shut down. A VMI also fails when its host is only cut off. */
  shutDown?: true;
  /** When its last migration succeeded. Kept only while it is unready, which may be no more than that move's doing. */
  migratedAt?: number;
}

export interface Vm extends Stored, VmRecords {
  controlPlane?: true;
  cluster?: string;
  worker: boolean;
  createdAt: number;
  deleting: boolean;
  /** `halted`: its owner has stopped it. `idle`: it has stopped, and only its owner would start it. */
  stopped?: 'halted' | 'idle';
  /** Only on a VM that has our record or our term, or whose terms have an owner. */
  keptZone?: Owners & { recorded?: string; preference?: ZonePreference; awaitsRestart: boolean };
}

export const VM_INDEXES: Indexes<Vm, 'cluster'> = { cluster: ({ cluster }) => (cluster ? [cluster] : []) };

const POWER = new Map<unknown, Instance['power']>([
  [undefined, 'starting'],
  ['', 'starting'],
  ['Pending', 'starting'],
  ['Scheduling', 'starting'],
  ['Scheduled', 'starting'],
  ['Running', 'running'],
  ['Succeeded', 'stopped'],
  ['Failed', 'stopped'],
]);

function trimCommon(raw: RawObject): Vm {
  const { labels, creationTimestamp, deletionTimestamp } = raw.metadata ?? {};
  return {
    ...identify(raw),
    cluster: someText(labels?.[CLUSTER_LABEL]),
    worker: labels?.[ROLE_LABEL] === 'worker',
    createdAt: Date.parse(String(creationTimestamp)),
    deleting: Boolean(deletionTimestamp),
    ...(labels?.[ROLE_LABEL] === 'control-plane' && { controlPlane: true }),
    ...recordsOn(raw),
  };
}

/** The status of a VM that always runs can read Stopped between two starts, so there only the spec counts. */
function stopOf(raw: { spec?: unknown; status?: unknown }): Vm['stopped'] {
  if (alwaysRuns(raw)) return undefined;
  const { runStrategy = 'Halted' } = fields(raw.spec);
  if (runStrategy === 'Halted') return 'halted';
  return ['Stopping', 'Stopped'].includes(String(fields(raw.status).printableStatus)) ? 'idle' : undefined;
}

export function trimVm(raw: RawObject & { spec?: unknown; status?: unknown }): Vm {
  const [recorded, preference] = [recordOf(raw)?.zone, preferenceIn(templateAffinity(raw))];
  const stopped = stopOf(raw);
  const vm = { ...trimCommon(raw), ...(stopped && { stopped }) };
  const owners = ownersOfTerms(raw);
  if (recorded === undefined && !preference && !owners.applied && !owners.holdsTerms) return vm;
  const conditions = list(fields(raw.status).conditions).map(fields);
  const awaitsRestart = conditions.some(({ type, status }) => type === 'RestartRequired' && status === 'True');
  return { ...vm, keptZone: { recorded, preference, awaitsRestart, ...owners } };
}

function isMultusOnly(spec: Fields): boolean {
  const networks = list(spec.networks).map(fields);
  return networks.length > 0 && networks.every(({ pod, multus }) => !pod && !fields(multus).default);
}

function neverRan({ phase, phaseTransitionTimestamps }: Fields): boolean {
  const phases = list(phaseTransitionTimestamps).map((each) => fields(each).phase);
  return POWER.get(phase) === 'stopped' && phases.length > 0 && !phases.includes('Running');
}

/** An empty strategy, as before KubeVirt 1.1, stands for a cluster-wide default that we cannot read. */
function fateOf(evictionStrategy: unknown, migratable: boolean): Instance['eviction'] {
  if (someText(evictionStrategy)) return evictionStrategy === 'External' ? 'stops' : 'migrates';
  return migratable ? 'unknown' : 'stops';
}

/** A failure stays in the status for good. One from before the present eviction says nothing of that. */
function migrationOf(state: Fields, evictedAt: number): Instance['migration'] {
  if (state.failed) return Date.parse(String(state.endTimestamp)) < evictedAt ? undefined : 'failed';
  return state.completed || Object.keys(state).length === 0 ? undefined : 'running';
}

/** Its addresses are those of the default settings; see `withAddresses`. */
export function trimVmi(raw: RawObject & { spec?: unknown; status?: unknown }): Vmi {
  const common = trimCommon(raw);
  const { annotations } = raw.metadata ?? {};
  const [spec, status] = [fields(raw.spec), fields(raw.status)];
  // Not `migrationState`: it names the target while the guest is still on the source, and after a failure too.
  const host = someText(status.nodeName);
  const evicted = host !== undefined && status.evacuationNodeName === host;
  const { sourceNode, targetNode, completed, failed, endTimestamp } = fields(status.migrationState);
  const conditions = list(status.conditions).map(fields);
  const has = (type: string, value: string): boolean =>
    conditions.some((each) => each.type === type && each.status === value);
  const request = conditions.find((each) => each.type === 'EvictionRequested' && each.status === 'True');
  const evictedAt = evicted ? Date.parse(String(request?.lastTransitionTime)) : NaN;
  const migratedAt = completed && !failed && has('Ready', 'False') ? Date.parse(String(endTimestamp)) : NaN;
  const networks = networksOf(spec, status, raw.metadata?.namespace);
  // KubeVirt names a guest after its VMI, up to the first dot and the 63rd character.
  const hostname = someText(spec.hostname) ?? common.name.split('.', 1)[0]?.slice(0, 63);
  const preferredZone = preferenceIn(spec.affinity)?.zone;
  return {
    ...common,
    networks,
    ...reportOf(networks, DEFAULT_ADDRESS_SETTINGS),
    providerID: SCHEME + common.name,
    type:
      someText(annotations?.['kubevirt.io/instancetype-name']) ??
      someText(annotations?.['kubevirt.io/cluster-instancetype-name']),
    power: POWER.get(status.phase) ?? 'unknown',
    host,
    targetHost: completed || failed || targetNode === host ? undefined : someText(targetNode),
    migration: migrationOf(fields(status.migrationState), evictedAt),
    eviction: evicted ? fateOf(spec.evictionStrategy, has('LiveMigratable', 'True')) : undefined,
    hostname: hostname === common.name ? undefined : hostname,
    uuid: someText(fields(fields(spec.domain).firmware).uuid)?.toLowerCase(),
    evictionStrategy: someText(spec.evictionStrategy),
    migratable: has('LiveMigratable', 'True'),
    unready: has('Ready', 'False'),
    hostRules: hostRulesIn(spec),
    ...(typeof sourceNode === 'string' && sourceNode !== host && { cameFrom: sourceNode }),
    ...(status.phase === 'Failed' && { failed: true }),
    ...(spec.evictionStrategy === 'LiveMigrate' && has('LiveMigratable', 'False') && { blocksDrains: true }),
    ...(evictedAt > 0 && { evictedAt }),
    ...(preferredZone !== undefined && { preferredZone }),
    ...(isMultusOnly(spec) && { multusOnly: true }),
    ...(neverRan(status) && { neverRan: true }),
    ...(status.phase === 'Succeeded' && { shutDown: true }),
    ...(migratedAt > 0 && { migratedAt }),
  };
}

/** Whether KubeVirt would start the VM again by itself. */
export function alwaysRuns(raw: { spec?: unknown }): boolean {
  const { runStrategy, running } = fields(raw.spec);
  return runStrategy ? runStrategy === 'Always' : running === true;
}
