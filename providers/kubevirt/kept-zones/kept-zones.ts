import { EMPTY, merge, type Observable } from 'rxjs';
import { mayI } from '../../../informers/api/access.ts';
import type { Api } from '../../../informers/api/api.ts';
import type { Client } from '../../../informers/api/client.ts';
import { Lister } from '../../../informers/cache/lister.ts';
import type { RawObject } from '../../../informers/cache/store.ts';
import { isFresh, wakeUps, type Changed, type Source, type View } from '../../../informers/cache/view.ts';
import { Writer, type Patch } from '../../../informers/cache/writer.ts';
import { isForeign, isLabelled } from '../instances/match.ts';
import { trimVm, type Vm, type Vmi } from '../instances/vmi.ts';
import { planPreference, type ZonePreference } from './affinity.ts';
import { planDisowning, type Owners } from './ownership.ts';

export interface KeptMachine extends Owners {
  name: string;
  uid: string;
  /** Whether it is labelled with our `--cluster-name`. No other is ever written. */
  ours: boolean;
  /** The zone that our record on it names. */
  recorded?: string;
  /** What we have added to it. */
  preference?: ZonePreference;
  /** No change reaches its running instance until it restarts. */
  awaitsRestart: boolean;
  /** Its instance, if that is on a host and has not ended. */
  placed?: Vmi & { host: string };
}

/** What we have left on a machine. Without a `zone`, that is just our ownership of its terms. */
export interface Leftover {
  name: string;
  zone?: string;
  ours: boolean;
}

export interface KeptZonesOptions {
  vms: Source<Vm>;
  vmis: View<Vmi>;
  cached: boolean;
  /** For the question of what we may do, which a dry run asks too. */
  api: Pick<Api, 'request'>;
  client: Client;
  clusterName?: string;
}

/** Keeps a VM in its zone by a preferred node affinity in its template, which KubeVirt hands on to the running VMI. */
export class KeptZones {
  /** Whether machines are cached, which takes the need `machines`. If not, only the live calls below answer. */
  readonly cached: boolean;
  /** Names of machines. */
  readonly changes: Observable<Changed>;
  private readonly writer: Writer<Vm>;

  constructor(private readonly options: KeptZonesOptions) {
    const { vms, vmis, cached, client } = options;
    const named = ({ name }: Vm): string[] => [name];
    this.cached = cached;
    this.changes = cached ? merge(wakeUps(vms, named), wakeUps<Vmi>(vmis, named)) : EMPTY;
    this.writer = new Writer(vms, client);
  }

  names(): string[] {
    return this.cached ? this.options.vms.keys() : [];
  }

  /** `unknown` unless the caches are fresh. Nothing for a machine that is gone, going or another cluster's. */
  get(name: string): KeptMachine | 'unknown' | undefined {
    const { vms, vmis, clusterName } = this.options;
    const vm = vms.get(name);
    if (!vm || vm.deleting || isForeign(vm, clusterName)) return undefined;
    if (!isFresh(vms) || !isFresh(vmis)) return 'unknown';
    const vmi = vmis.get(name);
    return {
      name,
      uid: vm.uid,
      ours: isLabelled(vm, clusterName),
      recorded: vm.keptZone?.recorded,
      preference: vm.keptZone?.preference,
      applied: vm.keptZone?.applied === true,
      holdsTerms: vm.keptZone?.holdsTerms === true,
      awaitsRestart: vm.keptZone?.awaitsRestart === true,
      placed: vmi?.host && vmi.power !== 'stopped' ? { ...vmi, host: vmi.host } : undefined,
    };
  }

  /** Live: each machine that has something of ours, and is not another cluster's. */
  async list(signal: AbortSignal): Promise<Leftover[]> {
    const { vms, client, clusterName } = this.options;
    const found: Leftover[] = [];
    if (clusterName === undefined) return found;
    await new Lister(client, { resource: vms.resource }).list(signal, (raw) => {
      const vm = trimVm(raw);
      const zone = vm.keptZone?.recorded ?? vm.keptZone?.preference?.zone;
      if ((zone === undefined && !vm.keptZone?.holdsTerms) || isForeign(vm, clusterName) || vm.deleting) return;
      found.push({ name: vm.name, zone, ours: isLabelled(vm, clusterName) });
    });
    return found;
  }

  /** Live: whether our credentials may change machines. */
  mayWrite(signal: AbortSignal): Promise<boolean> {
    return mayI(this.options.api, { ...this.options.vms.resource, verb: 'patch' }, signal);
  }

  /** Live: sets our preference and record, or takes both away. Resolves with whether there was anything to change. */
  async write(name: string, preference: ZonePreference | undefined, signal: AbortSignal): Promise<boolean> {
    const changed = await this.patch(name, (vm) => planPreference(vm, preference), signal);
    return (await this.patch(name, planDisowning, signal)) || changed;
  }

  private async patch(name: string, plan: (vm: RawObject) => Patch | undefined, signal: AbortSignal): Promise<boolean> {
    const { vms, client, clusterName } = this.options;
    // A patch replaces a whole list, and the cache does not hold the VM's own entries.
    const raw = await client.get<RawObject>(vms.resource, name, signal);
    if (!raw) return false;
    const vm = trimVm(raw);
    const patch = isLabelled(vm, clusterName) && !vm.deleting ? plan(raw) : undefined;
    if (patch) await this.writer.patch(vm, patch, signal);
    return patch !== undefined;
  }
}
