import type { Api } from '../../informers/api/api.ts';
import { Client } from '../../informers/api/client.ts';
import { childOf, onAbort, sleep, type Clock } from '../../informers/clock.ts';
import type { Log } from '../../informers/log.ts';
import { subscribeUntil } from '../../informers/until.ts';
import { shortHash } from '../../providers/names.ts';
import type { Selector } from '../config/selector.ts';
import type { TenantSettings } from '../config/settings.ts';
import { Election } from '../runtime/election.ts';
import { leasesIn, newIdentity, type Lease } from '../runtime/lease.ts';
import { untilOffered } from './until-offered.ts';

export interface FleetLeaseOptions {
  /** Its connection must outlast the signal. */
  api: Api;
  /** Where the fleet runs; known once `api` is available. */
  namespace: () => string;
  selector?: Selector;
  /** The times are those of the tenants' Leases. */
  election: TenantSettings['election'];
  clock: Clock;
  log: Log;
  signal: AbortSignal;
}

/** A standby that watches the Lease takes it within milliseconds. */
const SUCCESSION = { looks: 10, apart: 200 };

/** The fleet's own Lease on the infra cluster, for the work that must go on while a tenant is down or gone. */
export class FleetLease {
  /** Whether this replica was let to stand for it. */
  stood = false;
  private readonly name: string;
  private election?: Election;

  constructor(private readonly options: FleetLeaseOptions) {
    const { selector } = options;
    // A Deployment is told from the other shards by its selector.
    this.name = selector ? `kubevirt-ccm-fleet-${shortHash(selector.text)}` : 'kubevirt-ccm-fleet';
  }

  get key(): string {
    return `${this.options.namespace()}/${this.name}`;
  }

  /** Calls `lead` at the start of each term, until the signal aborts. */
  async run(lead: (term: AbortSignal) => void): Promise<void> {
    const { api, namespace, election: settings, clock, log, signal } = this.options;
    const stopped = new Promise<void>((resolve) => onAbort(signal, resolve));
    await Promise.race([api.available(), stopped]);
    const without = 'The fleet may not use its own Lease, so it keeps no TenantReports and deletes no orphans';
    if (settings.elect) await untilOffered(() => this.holder(signal), without, this.options);
    if (signal.aborted) return;
    this.stood = true;
    if (!settings.elect) {
      lead(childOf(signal).signal);
      return stopped;
    }
    const lease = { ...settings, namespace: namespace(), name: this.name };
    this.election = new Election({ ...lease, api, identity: newIdentity(), of: 'the fleet', clock, log });
    subscribeUntil(signal, this.election.terms, (term) => term && lead(term));
    await this.election.run(signal);
  }

  async release(signal: AbortSignal): Promise<void> {
    await this.election?.release(signal);
  }

  /** After `release`: whether another replica has the Lease, or takes it at once. */
  async hasSuccessor(signal: AbortSignal): Promise<boolean> {
    for (let looks = this.election ? SUCCESSION.looks : 0; looks > 0; looks--) {
      if (await this.holder(signal)) return true;
      await sleep(this.options.clock, SUCCESSION.apart, signal);
    }
    return false;
  }

  private async holder(signal: AbortSignal): Promise<string | undefined> {
    const leases = leasesIn(this.options.namespace());
    return (await new Client(this.options).get<Lease>(leases, this.name, signal))?.spec?.holderIdentity;
  }
}
