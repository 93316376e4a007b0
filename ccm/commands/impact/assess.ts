import type { V1Node } from '@kubernetes/client-node';
import { messageOf } from '../../../informers/api/errors.ts';
import { Lister } from '../../../informers/cache/lister.ts';
import { keyOf, type RawObject } from '../../../informers/cache/store.ts';
import type { PlacedMachine, WholeHost } from '../../../providers/placement.ts';
import { HOST_DRAIN_CONTROLLER } from '../../controllers/host-drain/descriptor.ts';
import { protects } from '../../controllers/host-drain/hold.ts';
import { PLACEMENT_CONTROLLER } from '../../controllers/placement/descriptor.ts';
import { CannotTell, Effort } from '../../scheduling/effort.ts';
import { impactOn, type Impact, type Question } from '../../scheduling/impact/impact.ts';
import type { Guest, Protection, Scene } from '../../scheduling/impact/scene.ts';
import { cordoned, Layout, type Place } from '../../scheduling/layout.ts';
import { readPod } from '../../scheduling/pod.ts';
import { readResources, type Resources } from '../../../providers/resources.ts';
import { Shapes } from '../../scheduling/shapes.ts';
import { zoneOf } from '../../scheduling/topology.ts';
import { readVolume } from '../../scheduling/volume.ts';
import { listed } from '../../scheduling/wording.ts';
import { placeOn } from '../../state/moving.ts';
import type { NodePolicy } from '../../state/node-policy.ts';
import { NODES, tenantNodes, type Nodes } from '../../state/nodes.ts';
import { tenantStranding } from '../../state/stranding.ts';
import { tenantWorkloads } from '../../state/workload-caches.ts';
import type { Tenant } from '../../tenant/tenant.ts';
import { faultOf, fillCaches, missingVmisHint, sameServer, type CommandContext } from '../context.ts';
import { within } from '../deadline.ts';
import { someOf } from '../output.ts';
import { controllerState } from '../refusals.ts';
import { untilJudged } from '../stranded.ts';

/** A command has the process to itself, so it may judge for longer than the controller. */
const MOST_COMPARISONS = 500_000_000;

function guestsOf(
  nodes: Nodes,
  machines: readonly PlacedMachine[],
  policy: NodePolicy,
  protectionOf: (vm: string) => Protection | undefined,
): Guest[] {
  const byName = new Map(machines.map((machine) => [machine.name, machine]));
  return nodes.cache.values().flatMap((node): Guest[] => {
    const lookup = nodes.instances.lookup(node);
    const machine = lookup.state === 'found' && byName.get(lookup.instance.name);
    if (!machine) return [];
    const follows = nodes.get(node.name) !== undefined;
    const { instance } = lookup;
    const onHost = (host: WholeHost): Place =>
      follows ? placeOn(node, { instance: { ...instance, host: host.name }, host }, policy) : node;
    return [
      { node: node.name, machine, protection: follows ? protectionOf(machine.name) : undefined, placeOn: onHost },
    ];
  });
}

/** The webhooks count only if the settings have them on, and a replica is there to give turns. */
async function protectionIn(context: CommandContext): Promise<(vm: string) => Protection | undefined> {
  const { settings, controllers, cloud } = context.tenant;
  const { placement, hostDrain } = settings.config;
  const isOn =
    protects(settings) && [PLACEMENT_CONTROLLER, HOST_DRAIN_CONTROLLER].every((each) => controllers.includes(each));
  const state = isOn && (await within(context, (signal) => controllerState(context, signal)).catch(() => 'unknown'));
  const protection = { holdsZone: placement.holdZone, drainsNode: true, external: hostDrain.external };
  return (vm) => (state === 'on' && cloud.vms.get(vm) ? protection : undefined);
}

/** A Node fails with its host's zone, whatever its own label says. */
function zonesOf(nodes: Nodes, hosts: readonly WholeHost[]): Map<string, string> {
  const byName = new Map(hosts.map((host) => [host.name, host]));
  const zones = new Map<string, string>();
  for (const node of nodes.cache.values()) {
    const lookup = nodes.instances.lookup(node);
    const found = lookup.state === 'found' ? lookup : undefined;
    const host = byName.get(found?.instance.host ?? '') ?? (found?.host.state === 'known' ? found.host.host : node);
    const zone = zoneOf(host) ?? zoneOf(node);
    if (zone !== undefined) zones.set(node.name, zone);
  }
  return zones;
}

/** With -A, tenants share the infra cluster's answers, and so what is made of them. */
function once<T>(read: (raw: RawObject, shapes: Shapes) => T): (raw: RawObject) => T {
  const [made, shapes] = [new WeakMap<RawObject, T>(), new Shapes()];
  return (raw) => {
    const value = made.get(raw) ?? read(raw, shapes);
    made.set(raw, value);
    return value;
  };
}
const [infraPod, infraVolume] = [once(readPod), once(readVolume)];

/** The cache of Nodes does not keep this. */
async function readAllocatable({ api }: Tenant, signal: AbortSignal): Promise<Map<string, Resources>> {
  const byNode = new Map<string, Resources>();
  await new Lister<V1Node>(api, { resource: NODES }).list(signal, ({ metadata, status }) => {
    if (status?.allocatable) byNode.set(metadata?.name ?? '', readResources(status.allocatable));
  });
  return byNode;
}

async function readScene(context: CommandContext, nodes: Nodes, question: Question, faults: string[]): Promise<Scene> {
  const { tenant } = context;
  const { placements } = tenant.cloud;
  const drains = question.zone === undefined;
  const list = <T>(what: string, read: (signal: AbortSignal) => Promise<T>): Promise<T | undefined> =>
    within(context, read).catch((error: unknown) => {
      // To tell a zone's Nodes, the hosts that have a VM are enough.
      if (drains) faults.push(`cannot list ${what}: ${messageOf(error)}`);
      return undefined;
    });
  const forDrains: typeof list = (what, read) => (drains ? list(what, read) : Promise.resolve(undefined));
  tenant.sharedCaches.context.use(tenantStranding);
  const state = tenant.sharedCaches.context.use(tenantWorkloads);
  const [hosts = [], machines = [], pods, volumes, allocatable, protectionOf] = await Promise.all([
    list('hosts', (signal) => placements.hosts(signal)),
    forDrains('VMs', (signal) => placements.machines(signal)),
    forDrains('infra Pods', (signal) => placements.neighbours('pods', signal, infraPod)),
    forDrains('infra volumes', (signal) => placements.neighbours('persistentvolumes', signal, infraVolume)),
    forDrains('Nodes', (signal) => readAllocatable(tenant, signal)),
    protectionIn(context),
    untilJudged(context),
  ]);
  faults.push(...state.faults());
  const snapshot = state.snapshot(new Effort(MOST_COMPARISONS));
  const places = snapshot.layout.nodes.map((node) => {
    const place = { ...node, allocatable: allocatable?.get(node.name) };
    // Its taint follows a cordon only a moment later.
    return nodes.cache.get(node.name)?.unschedulable ? cordoned(place) : place;
  });
  return {
    ...snapshot,
    layout: new Layout(places, snapshot.layout.effort),
    guests: guestsOf(nodes, machines, state.policy, protectionOf),
    machines,
    hosts,
    neighbours: { pods, volumes },
    zones: zonesOf(nodes, hosts),
  };
}

/** What would make "no harm" a guess. */
function doubtsOf({ workloads, hosts, guests, zones }: Scene, { hosts: given, zone }: Question): string[] {
  const oversized = [
    ...workloads.podsWith('node').flatMap((pod) => (pod.rules.oversized ? `Pod ${keyOf(pod)}` : [])),
    ...[...workloads.volumesByRule.values()]
      .flat()
      .flatMap((volume) => (volume.oversized ? `volume ${volume.name}` : [])),
  ];
  const names = new Set(hosts.map(({ name }) => name));
  const asked = given ?? guests.map(({ machine }) => machine.host);
  const missing = hosts.length > 0 ? asked.filter((name) => !names.has(name)) : [];
  const known = new Set([...zones.values(), ...hosts.flatMap((each) => zoneOf(each) ?? [])]);
  return [
    oversized.length > 0 && `the placement rules of ${listed(oversized)} are too long to judge`,
    missing.length > 0 && `the infra cluster has no host "${listed(missing, '", "')}"`,
    zone !== undefined &&
      !known.has(zone) &&
      `no host is in zone "${zone}"; there are: ${someOf([...known]) || 'none'}`,
  ].filter((doubt) => doubt !== false);
}

/** Nodes that may be on the host by the time of its drain, though the scene does not have them there. */
function strays(nodes: Nodes, { hosts = [], zone }: Question): string[] {
  if (zone !== undefined) return [];
  const lookups = nodes.cache.values().map((node) => ({ name: node.name, lookup: nodes.instances.lookup(node) }));
  const arriving = lookups.flatMap(({ name, lookup }) =>
    lookup.state === 'found' && hosts.includes(lookup.instance.targetHost ?? '') ? name : [],
  );
  const ambiguous = lookups.flatMap(({ name, lookup }) =>
    lookup.state === 'missing' && lookup.reason === 'VMIAmbiguous' ? name : [],
  );
  return [
    arriving.length > 0 && `Node ${listed(arriving)} is migrating to this host; ask again when that has ended`,
    ambiguous.length > 0 && `Node ${listed(ambiguous)} matches more than one VMI, so its host is not known`,
  ].filter((doubt) => doubt !== false);
}

/** Reads one tenant and its hosts, and judges. It changes nothing, and what stops it is told in `unknown`, not thrown. */
export async function assess(context: CommandContext, question: Question): Promise<Impact> {
  const { tenant } = context;
  const cannotTell = (...unknown: string[]): Impact => ({
    verdict: 'unknown',
    hosts: [],
    zones: [],
    unknown,
    notes: [],
  });
  const nodes = tenant.sharedCaches.built(tenantNodes);
  if (!nodes) return cannotTell('no controller that follows Nodes is on; see instancesV2.enabled and --controllers');
  await fillCaches(context);
  const unread = [nodes.cache, nodes.instances.cache].flatMap((cache) => faultOf(context, cache) ?? []);
  if (unread.length > 0) return cannotTell(...unread);
  const same = sameServer(tenant);
  const all = nodes.cache.values();
  if (all.length > 0 && all.every((node) => nodes.instances.lookup(node).state === 'missing')) {
    const hint = same
      ? `${same}; give --context and --infra-context`
      : missingVmisHint(tenant, '--namespace and --cluster-name');
    return cannotTell(`no Node has a VMI in infra namespace "${tenant.namespace}"; ${hint}`);
  }

  const faults: string[] = [];
  try {
    const scene = await readScene(context, nodes, question, faults);
    return impactOn(scene, question, [...faults, ...doubtsOf(scene, question), ...strays(nodes, question)]);
  } catch (error) {
    if (!(error instanceof CannotTell)) throw error;
    return cannotTell(...faults, error.message);
  }
}
