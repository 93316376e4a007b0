import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import { parse } from 'yaml';
import { Controller } from '../../../hack/lab/controller.ts';
import { enrol } from '../../../hack/lab/fleet.ts';
import { removeReports, reportsIn } from '../../../hack/lab/reports.ts';
import { eventually, until } from '../../../hack/lab/wait.ts';
import { useWorld } from '../../support/world.ts';
import { FLEET, needs } from './helm.ts';
import { tokenOf } from './install.ts';

const NAME = 'tenantreports.ccm.kubevirt.io';
const FILE = 'files/tenantreports.yaml';

describe('the CRD of TenantReports', () => {
  const programs = needs('helm');
  const world = useWorld();

  it('describes every field, for `kubectl explain`', () => {
    const undescribed = (schema, path: string): string[] =>
      Object.entries<{ description?: string }>((schema.items ?? schema).properties ?? {}).flatMap(([key, field]) => [
        ...(field.description ? [] : [`${path}.${key}`]),
        ...undescribed(field, `${path}.${key}`),
      ]);
    const [version] = parse(readFileSync(join(FLEET, FILE), 'utf8')).spec.versions;
    // The API server allows none there.
    expect(undescribed(version.schema.openAPIV3Schema, '')).to.eql(['.metadata']);
  });

  it('comes, is upgraded and goes with the release, under a fleet that goes on serving', async () => {
    const { namespace, clusterName: name, infra } = world;
    const admin = world.file('admin', world.lab.infra.kubeconfig());
    const helm = (...args: string[]) =>
      world.spawn(programs.helm, [...args, `--kubeconfig=${admin}`, `-n=${namespace}`]).output();
    // Nothing routes to the webhooks' Service here.
    const bare = '--set=admission.enabled=false';
    const older = join(dirname(admin), 'older');
    cpSync(FLEET, older, { recursive: true, dereference: true });
    writeFileSync(join(older, FILE), readFileSync(join(FLEET, FILE), 'utf8').replace(/.*name: Zones.*\n/, ''));
    world.defer(() => removeReports(infra));
    await Promise.all([
      helm('install', 'fleet', older, bare, '--set=reports.installCRD=false'),
      world.clusterApi(),
      world.hosts.add('host-a', { zone: 'a' }),
    ]);
    await Promise.all([
      world.sim.worker('w1', { host: 'host-a' }),
      enrol(infra, { namespace, name, kubeconfig: world.lab.tenant.kubeconfig() }),
    ]);

    const token = await tokenOf(world, 'fleet-kubevirt-ccm-fleet');
    const kubeconfig = world.file('infra', world.lab.infra.kubeconfig({ user: { token }, context: { namespace } }));
    const fleet = new Controller(world.lab.sandbox, [
      'fleet',
      `--fleet-config=${world.file('config', '')}`,
      `--infra-kubeconfig=${kubeconfig}`,
    ]);
    world.follow(fleet.process);
    await Promise.all([world.initialized('w1'), fleet.waitForLog('The fleet keeps no TenantReports')]);

    const reports = reportsIn(infra, namespace);
    await helm('upgrade', 'fleet', older, bare, '--reset-values');
    const report = await until(() => reports.find(name), { timeout: 90_000, interval: 100 });
    expect(report.status).to.include({ health: 'Healthy', lease: `${namespace}/kubevirt-ccm-fleet` });
    await helm('upgrade', 'fleet', FLEET, bare);
    await eventually(async () => expect((await infra.table(reports.path))[0]).to.include('ZONES'));
    expect((await reports.get(name)).metadata!.uid).to.equal(report.metadata!.uid);
    expect(fleet.logs('The fleet keeps no TenantReports')).to.have.length(1);

    await helm('uninstall', 'fleet');
    await until(async () => !(await infra.definitions.find(NAME)));
    expect(await infra.clusters(namespace).find(name)).to.be.an('object');
  });
});
