import type { Api } from '../../../informers/api/api.ts';
import { Client } from '../../../informers/api/client.ts';
import { messageOf } from '../../../informers/api/errors.ts';
import { keyOf } from '../../../informers/cache/store.ts';
import { rootController } from '../../../informers/clock.ts';
import manifest from '../../../package.json' with { type: 'json' };
import type { FleetSettings } from '../../config/fleet-settings.ts';
import { UsageError } from '../../config/usage-error.ts';
import { PROFILE_LABEL, type Cluster } from '../../fleet/cluster.ts';
import { listClusters } from '../../fleet/clusters.ts';
import { FairShare } from '../../fleet/fair-share.ts';
import { ANY_TENANT } from '../../fleet/fleet.ts';
import { independentLookup } from '../../fleet/resolver.ts';
import { groupBy } from '../../scheduling/groups.ts';
import { Metrics } from '../../telemetry/metrics.ts';
import { connect, type Environment } from '../../tenant/connect.ts';
import { Infra } from '../../tenant/infra.ts';
import { TENANT_METRICS } from '../../tenant/tenant.ts';
import { faultOf, settle } from '../context.ts';
import { within } from '../deadline.ts';
import type { Progress } from '../progress.ts';
import { inPodOf, installedFleets, type KnownFleets } from './installed.ts';
import { SharedReads } from './shared-reads.ts';
import { DEFAULTS, planTargets, type TenantToAsk } from './targets.ts';
import { visit, type Reached, type Round, type Visit } from './visit.ts';

/** A tenant that is silent holds one of many connections, and none of the few turns to be read. */
const MOST_CONNECTED = 128;
const MOST_READ = 8;

/** The tenants that `-A` or NAMESPACE/CLUSTER means, over one set of infra lists. */
export interface Overview {
  settings: FleetSettings;
  /** Every Cluster, selected or not. */
  clusters: readonly Cluster[];
  targets: readonly TenantToAsk[];
  /** Absent if no Cluster is selected. */
  infra?: Infra;
  /** The same or, with no Cluster selected, one that is listed only now. */
  anyInfra: () => Promise<Infra | undefined>;
  round: Omit<Round, 'infra'>;
  /** What is odd about the fleet config or the selection. Visits add to it. */
  warnings: string[];
  /** Asks each of these tenants, and resolves with their answers in the same order. */
  visitAll: <T>(targets: readonly TenantToAsk[], ask: (tenant: Reached) => Promise<T>) => Promise<Visit<T>[]>;
}

function visitor(round: Round, reads: SharedReads, progress: Progress): Overview['visitAll'] {
  return (targets, ask) => {
    const connections = new FairShare({ slots: MOST_CONNECTED, each: 1, clock: round.clock });
    const byNamespace = groupBy(targets, ({ cluster }) => cluster.namespace);
    const left = new Map([...byNamespace].map(([namespace, { length }]) => [namespace, length]));
    let done = 0;
    const show = (): void => progress(`Asked ${done} of ${targets.length} tenants`);
    show();
    return Promise.all(
      targets.map(async (target) => {
        const { cluster } = target;
        const result = await connections.run(keyOf(cluster), round.signal, () => visit(round, target, ask));
        left.set(cluster.namespace, (left.get(cluster.namespace) ?? 0) - 1);
        if (left.get(cluster.namespace) === 0) reads.forget(cluster.namespace);
        done++;
        show();
        return result;
      }),
    );
  };
}

/** Lists the infra cluster once. It throws if VMIs cannot be listed, since nothing can be said of any tenant then. */
async function filledInfra(
  round: Overview['round'],
  api: Api,
  targets: Pick<TenantToAsk, 'settings'>[],
  namespace?: string,
): Promise<Infra | undefined> {
  const [first, ...others] = targets.map(({ settings }) => settings);
  if (!first) return undefined;
  const infra = new Infra({
    ...round,
    api,
    tenants: [first, ...others],
    namespace: namespace ? () => namespace : undefined,
  });
  infra.start(round.signal, true);
  await settle(round, infra.caches);
  const instances = infra.caches.find(({ resource }) => resource.plural === 'virtualmachineinstances');
  const fault = instances && faultOf(round, instances);
  if (fault) throw new UsageError(fault);
  return infra;
}

async function knownFleets(round: Overview['round'], settings: FleetSettings): Promise<KnownFleets> {
  if (settings.configured) return { fleets: [settings], doubts: [] };
  return within(round, (until) => installedFleets(round.infraClient, until)).catch((error: unknown) => ({
    fleets: [],
    doubts: [`cannot look for an installed fleet: ${messageOf(error)}`],
  }));
}

function warningsOf({ fleets, doubts }: KnownFleets, targets: TenantToAsk[], { selector }: FleetSettings): string[] {
  const guessed = targets.some(({ cluster, fleet, refusal }) => cluster.profile !== undefined && !fleet && !refusal);
  const why = doubts.length > 0 ? doubts : ['no fleet is installed with the chart'];
  const none = selector
    ? `no Cluster fits the selector ${selector.text}`
    : `no Cluster has the label ${PROFILE_LABEL}; --cluster-selector picks others`;
  return [
    ...new Set(fleets.flatMap(({ warnings }) => warnings)),
    ...(guessed ? why.map((cause) => `the default profile is assumed; give --fleet-config: ${cause}`) : []),
    ...(targets.length > 0 ? [] : [none]),
  ];
}

/** Gives a command its overview, and closes it afterwards. */
export async function withOverview<T>(
  settings: FleetSettings,
  environment: Environment,
  progress: Progress,
  use: (overview: Overview) => Promise<T>,
): Promise<T> {
  const { clock } = environment;
  const { timeout, cluster: named } = settings;
  const open = rootController();
  const { signal } = open;
  try {
    const meter = new Metrics({ version: manifest.version, metrics: TENANT_METRICS });
    const api = connect('infra', settings.infra, { ...environment, meter, signal });
    const turns = new FairShare({ slots: MOST_READ, each: 1, clock });
    const lookup = environment.lookup ?? independentLookup();
    const warnings: string[] = [];
    const needsPod = ({ fleet }: TenantToAsk): void => {
      const advice = fleet?.deployment
        ? `run this in the fleet's Pod: ${inPodOf(fleet.deployment, settings.invocation)}`
        : "run this in a Pod of the infra cluster, such as the fleet's";
      if (!warnings.includes(advice)) warnings.push(advice);
    };
    const infraClient = new Client({ api, clock });
    const round = { ...environment, lookup, infraClient, turns, needsPod, meter, timeout, signal };
    progress('Reading the infra cluster');
    const clusters = await within(round, (until) => listClusters(api, until, named)).catch((error: unknown) => {
      const where = `the infra API server${api.server && ` ${api.server}`}`;
      throw new UsageError(`cannot list Clusters on ${where}: ${api.fault ?? messageOf(error)}`);
    });
    if (named && clusters.length === 0) throw new UsageError(`${api.server} has no Cluster ${keyOf(named)}`);
    const known = await knownFleets(round, settings);
    const targets = planTargets(clusters, { ...settings, ...known });
    warnings.push(...warningsOf(known, targets, settings));
    const reads = new SharedReads(api, signal);
    // A command for one tenant may write, and must then read afresh.
    const infra = await filledInfra(round, named ? api : reads.api, targets, named?.namespace);
    return await use({
      ...{ settings, clusters, targets, infra, round, warnings },
      anyInfra: async () => infra ?? filledInfra(round, api, [{ settings: settings.forTenant(DEFAULTS, ANY_TENANT) }]),
      visitAll: infra ? visitor({ ...round, infra }, reads, progress) : () => Promise.resolve([]),
    });
  } finally {
    open.abort();
  }
}
