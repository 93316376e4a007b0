import type { V1ObjectMeta } from '@kubernetes/client-node';
import { Client } from '../../../informers/api/client.ts';
import { hasCode, NotInstalled } from '../../../informers/api/errors.ts';
import { MACHINE_DEPLOYMENTS, MACHINES, trimMachine, versionOf } from '../../../providers/cluster-api.ts';
import { CLUSTER_LABEL } from '../../../providers/names.ts';
import { fields, someText } from '../../../providers/untrusted.ts';
import { NODE_LABELS, poolFault } from '../../controllers/placement/pools.ts';
import { REGION, zoneOf } from '../../scheduling/topology.ts';
import type { CommandContext } from '../context.ts';
import { ok, skip, warn, type Finding } from './finding.ts';

interface Listed {
  metadata?: V1ObjectMeta;
  spec?: unknown;
}

/** Compares each pool's zones with what its annotations tell cluster-autoscaler. It needs `filled` caches. */
export async function checkPools(
  { tenant, clock }: CommandContext,
  filled: Promise<void>,
  signal: AbortSignal,
): Promise<Finding[]> {
  const { infra, settings } = tenant;
  const { clusterName, config, admission } = settings;
  if (!clusterName || !config.instancesV2.enabled || !config.instancesV2.zoneAndRegionEnabled) return [];
  const client = new Client({ api: infra.api, clock });
  let listed: Listed[][];
  try {
    const version = await versionOf(infra.api, MACHINE_DEPLOYMENTS.plural, signal);
    const { namespace } = tenant;
    listed = await Promise.all(
      [MACHINE_DEPLOYMENTS, MACHINES].map((kind) =>
        client.list<Listed>({ ...kind, version, namespace }, { [CLUSTER_LABEL]: clusterName }, signal),
      ),
    );
  } catch (error) {
    if (error instanceof NotInstalled) return [];
    if (!hasCode(error, 403)) throw error;
    return [skip('pools', 'these credentials may not list MachineDeployments and Machines')];
  }
  const [pools = [], machines = []] = listed;
  if (pools.length === 0) return [];

  await filled;
  const { hosts, vmis } = infra.shared;
  if (hosts?.status.freshness.state !== 'fresh') return [skip('pools', 'these credentials may not list hosts')];
  const known = hosts.view();
  const regions = new Map(
    known.values().flatMap((host) => {
      const zone = zoneOf(host);
      return zone === undefined
        ? []
        : [[zone, host.labels[REGION[0]] ?? (config.topology.defaultRegion || undefined)] as const];
    }),
  );
  const running = vmis.view({ namespace: tenant.namespace });
  const findings = pools.flatMap(({ metadata: { name = '', annotations = {} } = {}, spec }) => {
    const failureDomain = someText(fields(fields(fields(spec).template).spec).failureDomain);
    const zones = machines.map(trimMachine).flatMap(({ pool, infrastructure }) => {
      const host = pool === name ? known.get(running.get(infrastructure)?.host ?? '') : undefined;
      return (host && zoneOf(host)) ?? [];
    });
    // Without the webhook, nothing heeds a failure domain.
    const fault = poolFault(
      { name, annotations, zones, failureDomain: admission ? failureDomain : undefined },
      regions,
    );
    if (!fault) return [];
    const fix = fault.labels
      ? `kubectl -n ${tenant.namespace} annotate --overwrite machinedeployment ${name} ${NODE_LABELS}=${fault.labels}`
      : "Give each zone a pool of its own, with the hosts' zone as its failureDomain; see docs/autoscaling.md.";
    return [warn('pools', fault.message, fix)];
  });
  return findings.length > 0
    ? findings
    : [ok('pools', `no pool (of ${pools.length}) tells the autoscaler a wrong zone`)];
}
