import { setTimeout as sleep } from 'node:timers/promises';
import { Admission } from '../../lab/admission.ts';
import type { Controller } from '../../lab/controller.ts';
import { deployFleet, enrol, startFleet } from '../../lab/fleet.ts';
import type { Lab } from '../../lab/lab.ts';
import { reportsIn, type TenantReport } from '../../lab/reports.ts';
import type { User } from '../../lab/user.ts';
import type { Watch } from '../../lab/watch.ts';
import { until } from '../../lab/wait.ts';
import { Contender, type ContenderName } from '../contender.ts';
import { SAMPLES, timeJoins } from '../sampling.ts';
import type { Report } from '../scenario.ts';
import { Stage, workerNames } from '../stage.ts';
import { Estate, MOST_SHARING, NODES_EACH } from './estate.ts';
import { countOf, measureHealth } from './health.ts';
import type { StandIns } from './stand-ins.ts';
import { measureWebhook } from './webhook.ts';

const HOSTS = 100;
const MOST_SILENT = 100;
/** Memory is compared from this size on. */
const SMALL = 50;
const SETTLE = 3000;
/** Secrets are read, and watches bring a bookmark, once a minute. */
const IDLE = { largest: 60_000, others: 5000 };
const SCRAPE_INTERVAL = 30_000;
/** By then a silent tenant has been given up and is being probed, which costs more than waiting for it. */
const TROUBLE_SETS_IN = 15_000;

const tenantsText = (size: number): string => `${size.toLocaleString('en')} ${size === 1 ? 'tenant' : 'tenants'}`;

/** The share of a core that it takes over this time, scrapes included. */
async function cpuShare(fleet: Controller, ms: number): Promise<number> {
  const used = async (): Promise<number> => Number(await fleet.metric('process_cpu_seconds_total'));
  const [before, start] = [await used(), performance.now()];
  let after = before;
  for (let left = ms; left > 0; left -= SCRAPE_INTERVAL) {
    await sleep(Math.min(left, SCRAPE_INTERVAL));
    after = await used();
  }
  return ((after - before) * 1000) / (performance.now() - start);
}

/** Starts a fleet with its webhooks on, as the chart does, and leaves it running. */
async function measureSize(
  lab: Lab,
  reports: Watch<TenantReport>,
  groups: StandIns[],
  idle: number,
  report: Report,
): Promise<{ fleet: Controller; user: User; admission: Admission }> {
  const size = groups.flatMap(({ kubeconfigs }) => kubeconfigs).length;
  const load = tenantsText(size);
  // The fleet before this one was killed, and left its Lease and its reports.
  const [deployment] = await Promise.all([
    deployFleet(lab),
    lab.infra.api.leases('default').wipe(),
    reportsIn(lab.infra.api).wipe(),
  ]);
  const admission = new Admission(lab);
  const start = performance.now();
  const fleet = startFleet(lab, deployment, admission.args);
  await fleet.process.until(() => groups.reduce((sum, { served }) => sum + served, 0) === size, {
    what: `${load} to be served`,
    timeout: 600_000,
    interval: 50,
  });
  report(`${load} of ${NODES_EACH} waiting Nodes, from process start`, 'ms', performance.now() - start);
  await reports.until(() => countOf(reports, 'Healthy') === size, {
    what: 'every report to say Healthy',
    timeout: 600_000,
  });
  await sleep(SETTLE);
  let writes = 0;
  const stopCounting = reports.onChange(() => writes++);
  report(`infra watches, ${load}`, 'requests', lab.infra.audit.openWatches(deployment.user.username));
  report(`CPU while idle, ${load}`, 'cores', await cpuShare(fleet, idle));
  stopCounting();
  report(`reports written while idle, ${load}`, 'requests', writes);
  report(`resident memory, ${load}`, 'MiB', fleet.process.memory().resident);
  report(`peak memory, ${load}`, 'MiB', fleet.process.memory().peak);
  return { fleet, user: deployment.user, admission };
}

/** The floor joins its Nodes before and after the fleet does, while the fleet bears the same trouble. */
async function measureJoins(
  stage: Stage,
  fleet: Controller,
  measure: string,
  reportFor: (who: ContenderName) => Report,
): Promise<void> {
  const { lab, sim } = stage;
  const [floor, ours] = [await Contender.create(stage, 'floor'), { floor: undefined }];
  const real = { namespace: sim.namespace, name: sim.clusterName };
  const logged = (msg: string) => (): boolean =>
    fleet.logs(new RegExp(`"${real.namespace}/${real.name}"`)).some((line) => line.msg === msg);
  let joined = 0;
  const joins = async (who: Pick<Contender, 'floor'>, count: number): Promise<void> => {
    const names = workerNames(count + 1, joined);
    joined += names.length;
    // The first one finds connections and caches cold.
    const [first, ...samples] = await timeJoins(stage, who, names);
    reportFor(who.floor ? 'floor' : 'kubevirt-ccm')(measure, 'ms', ...(samples.length > 0 ? samples : [first ?? NaN]));
  };

  await joins(floor, SAMPLES / 2);
  await enrol(lab.infra.api, { ...real, kubeconfig: floor.deployment.users.tenant.kubeconfig() });
  await until(logged('Leading'), { interval: 250, timeout: 120_000, what: 'the real tenant to be served' });
  await joins(ours, SAMPLES);
  await lab.infra.api.clusters(real.namespace).patch(real.name, { spec: { paused: true } });
  await until(logged('Stopped leading'), { interval: 250, what: 'the real tenant to be let go' });
  await joins(floor, SAMPLES / 2);
  await floor.stop();
}

/** One fleet process at growing sizes up to `tenants`, and at that size a real tenant among others in trouble. */
export async function measureFleet(
  lab: Lab,
  tenants: number,
  reportFor: (who: ContenderName) => Report,
): Promise<void> {
  const stage = await Stage.create(lab, 'bench-fleet', { vms: 2 * SAMPLES + 3, hosts: HOSTS });
  const estate = new Estate(lab, HOSTS);
  const report = reportFor('kubevirt-ccm');
  const half = Math.floor(tenants / 2);
  await estate.growTo(1);
  const reports = await reportsIn(lab.infra.api).watch();
  for (const size of [1, SMALL, ...(half > SMALL ? [half] : [])].filter((size) => size < tenants)) {
    await estate.growTo(size);
    const standIns = await estate.standIn(0, size);
    const { fleet } = await measureSize(lab, reports, [standIns], IDLE.others, report);
    await Promise.all([fleet.kill(), standIns.stop()]);
  }

  await estate.growTo(tenants);
  const silent = Math.min(MOST_SILENT, half);
  const [doomed, others] = [await estate.standIn(0, silent), await estate.standIn(silent, tenants)];
  const { fleet, user, admission } = await measureSize(lab, reports, [doomed, others], IDLE.largest, report);
  await admission.add(fleet);
  await admission.start();
  await measureWebhook(lab, fleet, user, [doomed, others], report);
  await measureHealth(lab, reports, Math.min(MOST_SHARING, tenants), report);
  reports.stop();
  doomed.silence();
  others.flood();
  await sleep(TROUBLE_SETS_IN);
  const trouble = `${silent} of ${tenantsText(tenants)} silent and one flooding`;
  report(`CPU, ${trouble}`, 'cores', await cpuShare(fleet, IDLE.others));
  await measureJoins(stage, fleet, `one Node joins, ${trouble}`, reportFor);
  report(`resident memory, ${trouble}`, 'MiB', fleet.process.memory().resident);
  await Promise.all([admission.stop(), fleet.kill(), doomed.stop(), others.stop()]);
  await stage.reset();
  await stage.close();
}
