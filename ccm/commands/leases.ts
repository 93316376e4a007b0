import type { Api } from '../../informers/api/api.ts';
import { Client } from '../../informers/api/client.ts';
import { basedOn, type Current } from '../../informers/cache/freshness.ts';
import { readLive } from '../../informers/cache/writer.ts';
import { sleep, type Clock } from '../../informers/clock.ts';
import { BESIDE_LEASE } from '../config/fleet-settings.ts';
import { IDENTITY_MARK, leasesIn, UPSTREAM_LEASE, type Lease } from '../runtime/lease.ts';

// Who is at work in a tenant, as its Leases show.

export interface LeaseName {
  namespace: string;
  name: string;
}

export interface LeaseReader {
  api: Pick<Api, 'request'>;
  clock: Clock;
  signal: AbortSignal;
}

/**
 * `free`: it has no holder. `expired`: it was seen unchanged for its whole duration. `silent`: it was seen unchanged
 * for as long as we would wait. `ignored`: its holder was of no interest.
 */
export interface Activity {
  state: 'free' | 'renewed' | 'expired' | 'silent' | 'ignored';
  holder: string;
  /** For how many milliseconds it was watched. */
  watched: number;
}

export interface Watching {
  /** The milliseconds to wait for a renewal, given the Lease's own duration. */
  patience: (duration: number) => number;
  matters?: (holder: string) => boolean;
}

/** The server's clock is compared with the holder's. */
const CLOCK_SKEW = 30_000;
const POLL_INTERVAL = 500;

export const leaseName = ({ namespace, name }: LeaseName): string => `${namespace}/${name}`;
export const isOurs = (holder: string): boolean => holder.includes(IDENTITY_MARK);
const durationOf = (lease: Lease | undefined): number => (Number(lease?.spec?.leaseDurationSeconds) || 15) * 1000;

export function holderOf(lease: Lease | undefined): string {
  const holder = lease?.spec?.holderIdentity;
  return typeof holder === 'string' ? holder : '';
}

export const distinctLeases = (names: readonly LeaseName[]): LeaseName[] => [
  ...new Map(names.map(({ namespace, name }) => [leaseName({ namespace, name }), { namespace, name }])).values(),
];

/** The one that the flags name, and then those of the charts' two modes. */
export const usualLeases = (given: LeaseName): LeaseName[] =>
  distinctLeases([given, UPSTREAM_LEASE, { ...UPSTREAM_LEASE, name: BESIDE_LEASE }]);

export function readLease(
  { api, clock, signal }: LeaseReader,
  { namespace, name }: LeaseName,
): Promise<Current<{ found?: Lease }>> {
  return readLive<Lease>(new Client({ api, clock }), leasesIn(namespace), name, signal);
}

/** A guess from one read, which takes the holder's word for the time. It is for advice, and no gate rests on it. */
export function apparentHolder(lease: Lease | undefined, serverTime: number): string | undefined {
  const expiry = Date.parse(lease?.spec?.renewTime ?? '') + durationOf(lease) + CLOCK_SKEW;
  return expiry < serverTime ? undefined : holderOf(lease) || undefined;
}

/** Whether a Lease is being renewed. As in an election only a change counts, and the time is that of our own clock. */
export async function watchLease(
  reader: LeaseReader,
  name: LeaseName,
  { patience, matters = () => true }: Watching,
): Promise<Current<Activity>> {
  const { clock, signal } = reader;
  let read = await readLease(reader, name);
  const [first, start] = [read.found, clock.now()];
  const longest = Math.min(durationOf(first), patience(durationOf(first)));
  for (let askedAt = start; ;) {
    const [holder, watched] = [holderOf(read.found), askedAt - start];
    const found = (state: Activity['state']): Current<Activity> => basedOn([read], { state, holder, watched });
    if (!holder) return found('free');
    if (!matters(holder)) return found('ignored');
    if (holder !== holderOf(first) || read.found?.spec?.renewTime !== first?.spec?.renewTime) return found('renewed');
    if (watched >= longest) return found(watched >= durationOf(first) ? 'expired' : 'silent');
    await sleep(clock, Math.min(POLL_INTERVAL, start + longest - clock.now()), signal);
    askedAt = clock.now();
    read = await readLease(reader, name);
  }
}
