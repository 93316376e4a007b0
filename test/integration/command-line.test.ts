import { expect } from 'chai';
import { BIN } from '../../hack/lab/controller.ts';
import { ZONE } from '../../hack/lab/hosts.ts';
import { LOOPBACK } from '../../hack/lab/ports.ts';
import { until } from '../../hack/lab/wait.ts';
import manifest from '../../package.json' with { type: 'json' };
import { useWorld } from '../support/world.ts';
import { useScene } from './scene.ts';

describe('the command line', () => {
  const world = useWorld();
  const { joins } = useScene(world);

  const run = (...args: string[]) => world.spawn(BIN, args).outcome();

  it('prints its help and its version without a config', async () => {
    const [help, version] = await Promise.all([run('--help'), run('--version')]);
    expect([help.code, help.stderr, version.code, version.stderr]).to.deep.equal([0, '', 0, '']);
    for (const flag of ['cloud-config', 'dry-run', 'standby-init-delay', 'grpc-health-bind-address'])
      expect(help.stdout).to.include(`--${flag}`);
    expect(version.stdout).to.include(manifest.version);
  });

  it("takes upstream's flags in pflag's spellings, and names those that it ignores in one line of text", async () => {
    const { files } = await world.deploy();
    const ignored = ['--use-service-account-credentials', '--cluster-cidr', '10.0.0.0/8', '--profiling=false'];
    const ccm = world.spawn(BIN, [
      ...['--cloud_provider', 'kubevirt', '--cloud-config', files.config, `--kubeconfig=${files.tenant}`],
      ...['--cluster-name=wrong', '--cluster-name=lab', '-v', '2', '--secure_port', '0', ...ignored],
      ...['--leader-elect', '--leader_elect_lease_duration', '1m30s', '--controllers=*,-service-lb-controller'],
      '--authentication-skip-lookup',
    ]);
    await joins('w1');
    const lease = await until(() => world.tenant.leases('kube-system').find('cloud-controller-manager'));
    expect(lease.spec!.leaseDurationSeconds).to.equal(90);
    expect(await ccm.stop()).to.deep.equal({ code: 0, signal: null });

    const lines = ccm.stderr.trimEnd().split('\n');
    const named = lines.filter((line) => /use-service-account-credentials|cluster-cidr|profiling/.test(line));
    expect(named).to.have.length(1);
    expect(named[0]).to.include('use-service-account-credentials').and.include('cluster-cidr').and.include('profiling');
    // A slow machine can miss the deadline for releasing the Lease, which is a warning.
    const slow = 'Cannot release the Lease';
    for (const line of lines) if (!line.includes(slow)) expect(line).to.match(/^\d{4}-\S+ INFO /);
    expect(ccm.stdout).to.equal('');
  });

  it('exits at once with the cause, and no stack trace, for a wrong flag, config or port', async () => {
    const { args } = await world.deploy();
    const taken = (await world.relay('tenant')).port;
    const config = (name: string, text: string) => `--cloud-config=${world.file(name, text)}`;
    const missing = `${world.file('there', '')}-not`;
    const tls = [`--secure-port=${taken}`, `--tls-cert-file=${missing}`, `--tls-private-key-file=${missing}`];
    const cases: [string[], ...string[]][] = [
      [['--no-such-flag'], 'no-such-flag'],
      [['--standby-init-delay=soon', '--cloud-provider=aws'], 'standby-init-delay', 'soon', 'aws'],
      [['--controllers=cloud-nod'], 'cloud-nod'],
      [['--cloud-config='], 'cloud-config'],
      [[`--cloud-config=${missing}`], missing],
      [[config('syntax', 'namespace: a\ntopology: {]\n')], 'line 2'],
      [[config('values', 'topology: {onMigration: x, waitFor: y}')], 'topology.onMigration', 'topology.waitFor'],
      [[config('large', '#'.repeat(2 << 20))], 'MiB'],
      [[`--metrics-bind-address=${LOOPBACK}:${taken}`], String(taken)],
      [tls, missing],
    ];
    const checks = cases.map(async ([wrong, ...causes]) => {
      const { code, stderr } = await run(...args, '--secure-port=0', `--bind-address=${LOOPBACK}`, ...wrong);
      expect(code, stderr).to.equal(1);
      for (const cause of causes) expect(stderr).to.include(cause);
      expect(stderr).to.not.match(/^\s+at /m);
    });
    await Promise.all(checks);
  });

  it("reads a config that was saved on Windows, takes the context's namespace, and warns of a misspelt key", async () => {
    const ccm = await world.start({
      kubeconfigs: { infra: { context: { namespace: world.namespace } } },
      configText: ({ files }) => {
        const lines = [`\ufeffkubeconfig: ${files.infra}`, 'instancesV2:', '  zoneAndRegionEnabled: no', 'topolgy:'];
        return Buffer.from(lines.join('\r\n'), 'utf16le');
      },
    });
    expect((await joins('w1')).metadata!.labels).to.not.have.property(ZONE);
    expect(ccm.logs(/topolgy.*topology/).map(({ level }) => level)).to.deep.equal(['warn']);
  });

  it('logs one JSON object a line, and no credential, at -v=4', async () => {
    const via = { tenant: await world.httpRelay('tenant'), infra: await world.httpRelay('infra') };
    via.infra.fail({}, { status: 401, times: 1 });
    via.tenant.fail({ method: 'PATCH' }, { status: 403, times: 1 });
    // A conflict is the one fault here that is sure to be logged at the debug level.
    via.tenant.fail({ method: 'PATCH', path: /nodes\/w1$/ }, { status: 409, times: 1 });
    const ccm = await world.start({ via, args: ['-v=4'] });
    await joins('w1');
    await ccm.stop();
    for (const line of ccm.logs()) expect(line).to.include.keys('ts', 'level', 'msg');
    expect(ccm.logs(({ level }) => level === 'debug').length).to.be.above(0);
    for (const { token } of Object.values(ccm.deployment.users))
      for (const part of token.split('.').slice(1)) expect(ccm.process.stderr).to.not.include(part);
  });

  it('ends cleanly on SIGTERM even while neither API server answers', async () => {
    const via = { tenant: await world.relay('tenant'), infra: await world.relay('infra') };
    const ccm = await world.start({ via, wait: 'leading' });
    via.tenant.silence();
    via.infra.silence();
    expect(await ccm.stop()).to.deep.equal({ code: 0, signal: null });
  });
});
