import type { VersionInfo } from '@kubernetes/client-node';
import type { Api } from '../../informers/api/api.ts';
import { messageOf } from '../../informers/api/errors.ts';
import { rootController } from '../../informers/clock.ts';
import { needsOf } from '../controllers/all.ts';
import { checkKeptZones } from '../controllers/keep-zone/status.ts';
import { checkOutOfService } from '../controllers/lifecycle/out-of-service/doctor.ts';
import { checkHosts, checkNodes } from '../controllers/node/doctor.ts';
import { checkServices } from '../controllers/service/doctor.ts';
import { checkAdmission } from './checks/admission.ts';
import { fail, ok, type Finding } from './checks/finding.ts';
import { checkLease, checkRivals } from './checks/leadership.ts';
import { checkPermissions } from './checks/permissions.ts';
import { checkPools } from './checks/pools.ts';
import { checkRunning } from './checks/running.ts';
import { checkSettings } from './checks/settings.ts';
import { faultOf, fillCaches, type CommandContext } from './context.ts';
import { timedOutAfter } from './deadline.ts';
import { checkHealth, healthOfTenant } from './health.ts';
import type { CommandOutput } from './output.ts';
import { explainedRows } from './refusals.ts';

const REACH = {
  tenant: 'Check --kubeconfig and --context, and the way to that server.',
  infra: 'Check --infra-kubeconfig, --infra-context or `kubeconfig` in the cloud config, and the way to that server.',
};

async function examine(context: CommandContext, requireRunning: boolean): Promise<Finding[]> {
  const { tenant, timeout, clock } = context;
  const { api, infra, cloud, settings } = tenant;
  const deadline = rootController();
  const { signal } = deadline;
  const timedOut = new Error(timedOutAfter(timeout));
  const cancel = clock.after(timeout, () => deadline.abort(timedOut));
  const late = new Promise<never>((_, reject) => signal.addEventListener('abort', () => reject(timedOut)));
  /** A check that cannot be made has failed. */
  const attempt = (check: string, fix: string, run: () => Promise<Finding[]>): Promise<Finding[]> =>
    Promise.race([run(), late]).catch((error: unknown) => [fail(check, messageOf(error), fix)]);
  const reach = (api: Api, fix: string): Promise<Finding[]> =>
    attempt(`${api.name}-api`, fix, async () => {
      const { gitVersion } = await api.request<VersionInfo>({ method: 'GET', path: '/version', signal });
      return [ok(`${api.name}-api`, `${api.server} answers, version ${gitVersion}`)];
    });

  const [toTenant, toInfra] = [reach(api, REACH.tenant), reach(infra.api, REACH.infra)];
  const given = async (
    needed: Promise<Finding[]>[],
    check: string,
    run: () => Promise<Finding[]>,
  ): Promise<Finding[]> => {
    const reachable = (await Promise.all(needed)).flat().every(({ status }) => status === 'ok');
    return reachable ? attempt(check, 'Put right what the message names, and run doctor again.', run) : [];
  };
  const filled = fillCaches(context);
  const [tenantApi, infraApi, ...asked] = await Promise.all([
    toTenant,
    toInfra,
    given([toTenant], 'tenant-permissions', () => checkPermissions(api, needsOf(settings).permissions, signal)),
    given([toInfra], 'infra-permissions', () => checkPermissions(infra.api, cloud.permissions(), signal)),
    given([toInfra], 'kubevirt', async () =>
      (await cloud.isInstalled(signal))
        ? [ok('kubevirt', 'installed on the infra cluster')]
        : [
            fail(
              'kubevirt',
              'the infra cluster does not serve kubevirt.io/v1',
              'Install KubeVirt, or check that these are the credentials of the infra cluster.',
            ),
          ],
    ),
    given([toInfra], 'admission', () => checkAdmission(tenant, requireRunning, signal)),
    given([toInfra], 'pools', () => checkPools(context, filled, signal)),
    given([toTenant], 'lease', () => checkLease(tenant, signal)),
    given([toTenant, toInfra], 'upstream', () => checkRivals(tenant, signal)),
    given([toTenant], 'out-of-service', () => checkOutOfService(tenant, signal)),
  ]);
  cancel();
  await filled;
  const findings = [...tenantApi, ...infraApi];
  if (findings.some(({ status }) => status === 'fail')) return [...findings, ...asked.flat()];

  const unread = tenant.caches.flatMap((cache) => faultOf(context, cache) ?? []);
  const objects =
    unread.length > 0
      ? unread.map((fault) => fail('caches', fault, 'Nodes, hosts and Services are checked once this is put right.'))
      : [
          ...checkNodes(tenant, await explainedRows(context)),
          ...checkHosts(tenant),
          ...checkKeptZones(tenant),
          ...checkServices(tenant),
          ...checkHealth(await healthOfTenant(context, !settings.ofCluster)),
        ];
  return [...findings, ...asked.flat(), ...objects];
}

export async function findingsOf(context: CommandContext, requireRunning: boolean): Promise<Finding[]> {
  const examined = await examine(context, requireRunning);
  return [...checkSettings(context), ...examined];
}

/** Is it safe to turn the controller on, with these flags and credentials? With `requireRunning`: and is it on? */
export async function doctor(context: CommandContext, requireRunning: boolean): Promise<CommandOutput> {
  const { api, settings } = context.tenant;
  const running = requireRunning ? checkRunning(api, settings, [settings.election], context) : [];
  const findings = (await Promise.all([findingsOf(context, requireRunning), running])).flat();

  const width = Math.max(...findings.map(({ check }) => check.length));
  const lines = findings.flatMap((finding) => [
    `${finding.status.toUpperCase().padEnd(4)}  ${finding.check.padEnd(width)}  ${finding.message}`,
    ...(finding.status === 'ok' ? [] : [`${' '.repeat(width + 8)}Fix: ${finding.fix}`]),
  ]);
  const count = (status: Finding['status']): number => findings.filter((finding) => finding.status === status).length;
  const failed = count('fail') > 0;
  const [good, bad] = requireRunning
    ? ['Running, and safe to rely on', 'Not safe to rely on']
    : ['Safe to turn on', 'Not safe to turn on'];
  const verdict = `${failed ? bad : good}. Failures: ${count('fail')}, warnings: ${count('warn')}.`;
  return { lines: [...lines, '', verdict], json: { ok: !failed, findings }, failed };
}
