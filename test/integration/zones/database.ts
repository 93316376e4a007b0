import { ZONE } from '../../../hack/lab/hosts.ts';
import { pod } from '../../../hack/lab/pods.ts';
import { until } from '../../../hack/lab/wait.ts';
import type { World } from '../../support/world.ts';

/** The StatefulSet `db` on a volume of one zone, under the real scheduler and controller-manager. `need` both first. */
export async function startDatabase(world: World, zone: string, controllers: string[] = []) {
  const { tenant } = world;
  const labels = { app: 'db' };
  const [accessModes, size] = [['ReadWriteOnce'], { storage: '1Gi' }];
  const nodeSelectorTerms = [{ matchExpressions: [{ key: ZONE, operator: 'In', values: [zone] }] }];
  await tenant.volumes.create({
    metadata: { name: 'disk-1' },
    spec: {
      accessModes,
      capacity: size,
      csi: { driver: 'disks.example.com', volumeHandle: 'disk-1' },
      nodeAffinity: { required: { nodeSelectorTerms } },
    },
  });
  await tenant.statefulSets('default').create({
    metadata: { name: 'db' },
    spec: {
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: pod('db').spec },
      volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: { accessModes, resources: { requests: size } } }],
    },
  });
  await Promise.all([
    world.scheduler(),
    world.controllerManager(['statefulset', 'persistentvolume-binder', ...controllers]),
    world.runPods(),
  ]);

  const is = (what: string, test) =>
    until(async () => test((await tenant.pods('default').find('db-0')) ?? {}), {
      what,
      timeout: 90_000,
      interval: 100,
    });
  return {
    runsOn: (node: string) =>
      is(`db-0 to run on ${node}`, ({ spec, status }) => spec?.nodeName === node && status.phase === 'Running'),
    isUnschedulable: () =>
      is('db-0 to be unschedulable', ({ status }) => status?.conditions?.some((c) => c.reason === 'Unschedulable')),
  };
}
