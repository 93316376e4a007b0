import { setTimeout as sleep } from 'node:timers/promises';
import type { Lab } from '../../lab/lab.ts';
import type { TenantReport } from '../../lab/reports.ts';
import { Simulator } from '../../lab/simulator.ts';
import type { Watch } from '../../lab/watch.ts';
import { JOIN_PAUSE } from '../sampling.ts';
import type { Report } from '../scenario.ts';
import { timed } from '../stage.ts';
import { SHARED_HOST, tenantAt } from './estate.ts';
import { enrolled } from './failover.ts';

const DEATHS = 3;
const CHANGES = 10;

export const countOf = (reports: Watch<TenantReport>, health: string): number =>
  [...reports.items.values()].filter(({ status }) => status.health === health).length;

/** How soon reports follow the infra cluster, and what that costs a real tenant's joins. `hit` tenants share a host. */
export async function measureHealth(
  lab: Lab,
  reports: Watch<TenantReport>,
  hit: number,
  report: Report,
): Promise<void> {
  const infra = lab.infra.api;
  const simOf = (index: number): Simulator =>
    new Simulator(infra, lab.tenant.api, tenantAt(index).namespace, tenantAt(index).name);
  const degraded = (count: number) => (): boolean => countOf(reports, 'Degraded') === count;
  const setReady = (index: number, status: string): Promise<unknown> =>
    simOf(index).setStatus('worker-0', { conditions: [{ type: 'Ready', status }] });

  for (let change = 0; change < CHANGES; change++) {
    for (const [status, count] of [
      ['False', 1],
      ['True', 0],
    ] as const)
      report(
        "from a change of health to the tenant's report",
        'ms',
        await timed(reports, degraded(count), () => setReady(change % hit, status)),
      );
  }

  const place = { namespace: 'bench-health', host: 'host-0' };
  await infra.namespaces.create({ metadata: { name: place.namespace } });
  const real = await enrolled(lab, await lab.addTenant('blue'), 'blue', place);
  const join = async (): Promise<number> => {
    const took = await real.timeJoin();
    await Promise.all([real.boot(), sleep(JOIN_PAUSE)]);
    return took;
  };
  await real.boot();
  await join();
  const { hosts } = simOf(0);
  const all = [...Array(hit).keys()];
  const [calm, troubled]: [number[], number[]] = [[], []];
  for (let death = 0; death < DEATHS; death++) {
    calm.push(await join(), await join());
    const dying = { over: false };
    const shown = timed(reports, degraded(hit), () => hosts.setReady(SHARED_HOST, false));
    const dead = Promise.all([shown, ...all.map((index) => setReady(index, 'False'))]).finally(
      () => (dying.over = true),
    );
    do troubled.push(await join());
    while (!dying.over);
    report(`from a host's death under ${hit} tenants to the last of their reports`, 'ms', (await dead)[0]);
    await Promise.all([hosts.setReady(SHARED_HOST, true), ...all.map((index) => setReady(index, 'True'))]);
    await reports.until(degraded(0));
  }
  report('the slowest join while all is well', 'ms', Math.max(...calm));
  report(`the slowest join while a host dies under ${hit} tenants`, 'ms', Math.max(...troubled));
  await real.stop();
}
