import type { Api, ApiRequest } from '../../../informers/api/api.ts';
import type { Client } from '../../../informers/api/client.ts';
import { hasCode, messageOf } from '../../../informers/api/errors.ts';
import { overriding } from '../../../informers/api/overriding.ts';
import { Lister } from '../../../informers/cache/lister.ts';
import { MemoryBudget } from '../../../informers/cache/memory-budget.ts';
import { keyOf } from '../../../informers/cache/store.ts';
import { childOf } from '../../../informers/clock.ts';
import { onCrash } from '../../../informers/crashes.ts';
import { largestObjectOf } from '../../config/profile.ts';
import { configWarningsOf } from '../../controllers/all.ts';
import type { FairShare } from '../../fleet/fair-share.ts';
import { secretReader } from '../../fleet/secret.ts';
import { NODES } from '../../state/nodes.ts';
import type { Meter } from '../../telemetry/meter.ts';
import { connectWith, type Environment } from '../../tenant/connect.ts';
import type { Infra } from '../../tenant/infra.ts';
import { Tenant } from '../../tenant/tenant.ts';
import type { CommandContext } from '../context.ts';
import { within } from '../deadline.ts';
import type { TenantToAsk } from './targets.ts';

/** What all visits have in common. */
export interface Round extends Environment {
  infra: Infra;
  /** Its reads are not shared, and so not kept. */
  infraClient: Client;
  /** The few tenants whose objects may be in memory at once. */
  turns: FairShare;
  /** Told of a tenant that cannot be reached at an address that only Pods can reach. */
  needsPod: (target: TenantToAsk) => void;
  meter: Meter;
  timeout: number;
  signal: AbortSignal;
}

/** A tenant that has answered. */
export interface Reached {
  target: TenantToAsk;
  api: Api;
  /** Waits for its turn, and then lends a context for the tenant. Call it once. */
  withContext: <T>(use: (context: CommandContext) => Promise<T>) => Promise<T>;
}

export type Visit<T> = { target: TenantToAsk } & (
  | {
      /** Objects that were too large to read. */
      skipped: string[];
      answer: T;
      fault?: never;
    }
  | { fault: string; answer?: never }
);

/** As for a fleet's tenants. */
const LONGEST_ANSWER = 4 << 20;
const MOST_SKIPPED = 10;
const SERVICE_NAME = /\.svc(\.cluster\.local)?\.?$/;

/** Beside each key `NAME.svc`, Kamaji keeps `NAME.conf`, with the address that the tenant has for everyone else. */
function fromOutside(target: TenantToAsk): TenantToAsk | undefined {
  const { profile } = target;
  const { name, key } = profile.kubeconfigSecret;
  if (!key.endsWith('.svc')) return undefined;
  return { ...target, profile: { ...profile, kubeconfigSecret: { name, key: key.replace(/svc$/, 'conf') } } };
}

/** Connects, and finds out whether the tenant answers. It asks for a Node, since `/version` answers without etcd. */
async function reach(round: Round, target: TenantToAsk, signal: AbortSignal): Promise<Api> {
  const { cluster, profile } = target;
  const { endpoint, fault } = await within(round, secretReader(round.infraClient, cluster, profile));
  if (fault) throw new Error(`${fault.reason}: ${fault.message}`);
  const fixed = { load: () => Promise.resolve(endpoint), rejected: () => undefined, onChange: () => undefined };
  const connection = connectWith('tenant', fixed, { ...round, signal });
  const api = overriding(connection, {
    request: <T>(request: ApiRequest) =>
      connection.request<T>({ ...request, longestAnswer: request.longestAnswer ?? LONGEST_ANSWER }),
  });
  try {
    await within(round, (until) => new Lister(api, { resource: NODES }).version(until));
  } catch (error) {
    // The command says more about missing rights.
    if (hasCode(error, 403)) return api;
    const { server, host = new URL(server).hostname } = endpoint.target;
    const needsPod = SERVICE_NAME.test(host) && !round.env.KUBERNETES_SERVICE_HOST;
    const outside = needsPod ? fromOutside(target) : undefined;
    const other =
      outside && (await reach({ ...round, needsPod: () => undefined }, outside, signal).catch(() => undefined));
    if (other) return other;
    if (needsPod) round.needsPod(target);
    const where = needsPod ? `${server}, which only Pods can reach` : server;
    throw new Error(`TenantUnreachable: ${where}: ${connection.fault ?? messageOf(error)}`, { cause: error });
  }
  return api;
}

/** Asks one tenant something. It never rejects, and leaves nothing of the tenant running or in memory. */
export async function visit<T>(
  round: Round,
  target: TenantToAsk,
  ask: (tenant: Reached) => Promise<T>,
): Promise<Visit<T>> {
  const { cluster, profile, settings, refusal } = target;
  if (refusal) return { target, fault: refusal };
  const { timeout, clock } = round;
  const visiting = childOf(round.signal);
  const { signal } = visiting;
  const broken = new Promise<never>((_, reject) =>
    signal.addEventListener('abort', () => reject(signal.reason as Error)),
  );
  onCrash(signal, (error) => visiting.abort(error));
  const skipped: string[] = [];
  const budget = new MemoryBudget({
    total: profile.memoryBudget,
    largest: largestObjectOf(profile),
    exceeded: () => visiting.abort(new Error("its objects take more than the profile's memoryBudget")),
    refused(item, { plural }) {
      if (skipped.length < MOST_SKIPPED) skipped.push(`${plural} ${keyOf(item)} is too large to read`);
    },
  });

  async function reachAndAsk(): Promise<T> {
    const api = await reach(round, target, signal);
    const withContext: Reached['withContext'] = (use) =>
      round.turns.run(keyOf(cluster), signal, async () => {
        const open = childOf(signal);
        // A tenant that is asked alone has the process to itself, and may be asked because it outgrew its budget.
        const alone = round.infra.namespace !== undefined;
        const share = alone ? {} : { namespace: cluster.namespace, budget };
        const warnings = alone ? configWarningsOf(settings) : [];
        const options = { ...round, ...share, settings, connect: () => api, signal: open.signal };
        try {
          return await Promise.race([use({ tenant: new Tenant(options), warnings, timeout, clock }), broken]);
        } finally {
          open.abort();
        }
      });
    return ask({ target, api, withContext });
  }

  try {
    return { target, skipped, answer: await Promise.race([reachAndAsk(), broken]) };
  } catch (error) {
    return { target, fault: messageOf(error) };
  } finally {
    visiting.abort();
  }
}
