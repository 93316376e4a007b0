import type { VersionInfo } from '@kubernetes/client-node';
import { childOf, type Clock } from '../../informers/clock.ts';
import type { Connection } from '../../informers/api/connection.ts';
import { messageOf } from '../../informers/api/errors.ts';
import type { Manager } from '../manager.ts';
import { fail, ok, type Finding } from './checks/finding.ts';
import { checkLease, checkRivals } from './checks/leadership.ts';
import { checkHosts, checkNodes, checkServices } from './checks/objects.ts';
import { checkPermissions, tenantPermissions } from './checks/permissions.ts';
import { checkSettings } from './checks/settings.ts';
import type { Report } from './report.ts';
import { faultOf, fillCaches } from './survey.ts';

const REACH = {
  tenant: 'Check --kubeconfig and --context, and the way to that server.',
  infra: 'Check --infra-kubeconfig, --infra-context or `kubeconfig` in the cloud config, and the way to that server.',
};

async function examine(manager: Manager, clock: Clock): Promise<Finding[]> {
  const { tenant, infra, cloud, settings } = manager;
  const deadline = childOf(new AbortController().signal);
  const { signal } = deadline;
  const timedOut = new Error(`timed out after ${settings.flags.timeout / 1000} s (--timeout)`);
  const cancel = clock.after(settings.flags.timeout, () => deadline.abort(timedOut));
  const late = new Promise<never>((_, reject) => signal.addEventListener('abort', () => reject(timedOut)));
  /** A check that cannot be made has failed. */
  const attempt = (check: string, fix: string, run: () => Promise<Finding[]>): Promise<Finding[]> =>
    Promise.race([run(), late]).catch((error: unknown) => [fail(check, messageOf(error), fix)]);
  const reach = (api: Connection, fix: string): Promise<Finding[]> =>
    attempt(`${api.name}-api`, fix, async () => {
      const { gitVersion } = await api.request<VersionInfo>({ method: 'GET', path: '/version', signal });
      return [ok(`${api.name}-api`, `${api.server} answers, version ${gitVersion}`)];
    });

  const [toTenant, toInfra] = [reach(tenant, REACH.tenant), reach(infra, REACH.infra)];
  const given = async (
    needed: Promise<Finding[]>[],
    check: string,
    run: () => Promise<Finding[]>,
  ): Promise<Finding[]> => {
    const reachable = (await Promise.all(needed)).flat().every(({ status }) => status === 'ok');
    return reachable ? attempt(check, 'Put right what the message names, and run doctor again.', run) : [];
  };
  const filled = fillCaches(manager, clock);
  const [tenantApi, infraApi, ...asked] = await Promise.all([
    toTenant,
    toInfra,
    given([toTenant], 'tenant-permissions', () => checkPermissions(tenant, tenantPermissions(settings), signal)),
    given([toInfra], 'infra-permissions', () => checkPermissions(infra, cloud.permissions(), signal)),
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
    given([toTenant], 'lease', () => checkLease(manager, clock.wall(), signal)),
    given([toTenant, toInfra], 'upstream', () => checkRivals(manager, clock.wall(), signal)),
  ]);
  cancel();
  await filled;
  const findings = [...tenantApi, ...infraApi];
  if (findings.some(({ status }) => status === 'fail')) return [...findings, ...asked.flat()];

  const unread = manager.informers.flatMap((informer) => faultOf(manager, informer) ?? []);
  const objects =
    unread.length > 0
      ? unread.map((fault) => fail('caches', fault, 'Nodes, hosts and Services are checked once this is put right.'))
      : [...checkNodes(manager), ...checkHosts(manager), ...checkServices(manager)];
  return [...findings, ...asked.flat(), ...objects];
}

/** Is it safe to turn the controller on, with these flags and credentials? */
export async function doctor(manager: Manager, clock: Clock): Promise<Report> {
  const examined = await examine(manager, clock);
  const findings = [...checkSettings(manager), ...examined];

  const width = Math.max(...findings.map(({ check }) => check.length));
  const lines = findings.flatMap((finding) => [
    `${finding.status.toUpperCase().padEnd(4)}  ${finding.check.padEnd(width)}  ${finding.message}`,
    ...(finding.status === 'ok' ? [] : [`${' '.repeat(width + 8)}Fix: ${finding.fix}`]),
  ]);
  const count = (status: Finding['status']): number => findings.filter((finding) => finding.status === status).length;
  const failed = count('fail') > 0;
  const verdict = `${failed ? 'Not safe to turn on' : 'Safe to turn on'}. Failures: ${count('fail')}, warnings: ${count('warn')}.`;
  return { lines: [...lines, '', verdict], json: { ok: !failed, findings }, failed };
}
