import { expect } from 'chai';
import { parseArguments } from '../../../../ccm/config/arguments.ts';
import { settingsFrom, tenantSettingsFrom } from '../../../../ccm/config/settings.ts';
import { CONTROLLER_NAMES, controllersOn } from '../../../../ccm/controllers/all.ts';
import { configOf } from '../../support/builders.ts';

const parse = (line: string) => parseArguments(line.split(' '), CONTROLLER_NAMES, () => undefined);

describe('the command line', () => {
  for (const [line, flag, value] of [
    ['--cluster-name blue', 'cluster-name', 'blue'],
    ['--cluster-name="blue"', 'cluster-name', 'blue'],
    ["--cluster-name='blue'", 'cluster-name', 'blue'],
    ['--controllers="*","-route"', 'controllers', ['*', '-route']],
    ['--cluster_name=blue', 'cluster-name', 'blue'],
    ['--controllers="*",-route', 'controllers', ['*', '-route']],
    ['--cluster-name=red --cluster-name=blue', 'cluster-name', 'blue'],
    ['--cluster-name=', 'cluster-name', undefined],
    ['--controllers=', 'controllers', []],
    ['status  --v=1', 'v', 1],
    ['--dry-run status', 'dry-run', true],
    ['--leader-elect=False', 'leader-elect', false],
    ['-v 2', 'v', 2],
    ['-v=3', 'v', 3],
    ['--v 4', 'v', 4],
    ['status -ojson', 'output', 'json'],
    ['--leader-elect-lease-duration=1m30s', 'leader-elect-lease-duration', 90_000],
    ['--controllers -service-lb-controller --controllers=*', 'controllers', ['-service-lb-controller', '*']],
    ['--metrics-bind-address=:80', 'metrics-bind-address', { host: undefined, port: 80 }],
    ['--metrics-bind-address=[::1]:80', 'metrics-bind-address', { host: '::1', port: 80 }],
    [
      '--tls-cipher-suites=TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA,TLS_RSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256',
      'tls-cipher-suites',
      ['ECDHE-RSA-AES128-SHA', 'AES256-GCM-SHA384', 'ECDHE-ECDSA-CHACHA20-POLY1305'],
    ],
  ] as const) {
    it(`reads ${line}`, () => {
      expect(parse(line).flags[flag]).to.eql(value);
    });
  }

  it("sets aside the Go controller's other flags, with or without a value", () => {
    const { command, ignored } = parse(
      '--profiling --cluster-cidr 10.0.0.0/8 --authentication-skip-lookup --webhook_secure_port=0 doctor',
    );
    expect([command, ignored]).to.eql([
      'doctor',
      ['--profiling', '--cluster-cidr', '--authentication-skip-lookup', '--webhook-secure-port'],
    ]);
  });

  it('takes the flags of newer cloud-provider libraries', () => {
    const line = '--concurrent-node-status-updates 4 --webhook-disable-http2-serving --tls-curve-preferences=29,23';
    expect(parse(line).ignored).to.have.length(3);
  });

  for (const [line, message] of [
    ['--kubeconfg=x', /unknown option '--kubeconfg'.*--kubeconfig/],
    ['--cluster-name="blue', /--cluster-name: expected a label value.*got "\\"blue"/],
    ['--cluster-name\u00a0blue', '--cluster-name<no-break space>blue'],
    ['--kube-api-qps=', 'expected a number'],
    ['--kubeconfig', '--kubeconfig needs a value'],
    ['--kubeconfig --dry-run', '--kubeconfig needs a value'],
    ['--leader-elect false', '--name=false'],
    ['status blue', 'expected NAMESPACE/CLUSTER'],
    ['status a/b/c', 'expected NAMESPACE/CLUSTER'],
    ['run a/blue', 'unexpected argument "a/blue"'],
    ['status a/blue a/red', 'unexpected argument "a/red"'],
    ['status a/blue -A', 'takes neither -A nor'],
    ['stats', 'unknown command "stats"'],
    ['--secure-port=x --standby-init-delay=2', /--standby-init-delay: expected a duration.*\n--secure-port: expected/],
    ['--controllers=*,-nodes', '--controllers: expected'],
    ['--cloud-provider=aws', 'expected kubevirt'],
    ['--leader-elect-renew-deadline=20s', 'must be longer than'],
    ['--tls-cert-file=x', 'go together'],
    ['cleanup --yes --dry-run', 'give --yes or --dry-run, not both'],
    ['cleanup --services', '--services needs --cluster-name'],
    ['doctor --yes', '--yes is for the commands repair, cleanup'],
  ] as const) {
    it(`refuses ${line}`, () => {
      expect(() => parse(line)).to.throw(message);
    });
  }

  it('selects controllers by name and by config', () => {
    const on = (selection: string, settings = {}) =>
      controllersOn(tenantSettingsFrom(parse(`--controllers=${selection}`).flags, configOf(settings))).map(
        ({ name }) => name,
      );
    expect(on('*,-cloud-node-controller')).to.eql([
      'lifecycle',
      'out-of-service',
      'maintenance',
      'zones',
      'keep-zone',
      'host-drain',
      'service',
    ]);
    expect(on('kubevirt_eps_controller', { loadBalancer: { enableEPSController: true } })).to.eql(['endpointslice']);
    expect(on('*', { instancesV2: { enabled: false } })).to.eql(['service']);
  });

  it('lets status use $KUBECONFIG, and never the controller itself', () => {
    const env = { KUBECONFIG: '/a:/b' };
    expect(settingsFrom(parse('status --infra-context=i'), env).credentials.infra).to.eql({
      kind: 'kubeconfig',
      paths: ['/a', '/b'],
      context: 'i',
    });
    expect(() => settingsFrom(parse('--cloud-config=/dev/null'), env)).to.throw('no credentials for the tenant');
  });

  it("uses the Pod's credentials for the infra cluster when the config names none", () => {
    const { infra } = settingsFrom(parse('--cloud-config=/dev/null --kubeconfig=/t'), {
      KUBERNETES_SERVICE_HOST: 'x',
    }).credentials;
    expect(infra.kind).to.equal('in-cluster');
  });
});
