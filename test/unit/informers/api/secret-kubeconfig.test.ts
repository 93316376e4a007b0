import { once } from 'node:events';
import tls from 'node:tls';
import { expect } from 'chai';
import { stringify } from 'yaml';
import { Authority } from '../../../../hack/lab/authority.ts';
import { endpointFromSecret } from '../../../../informers/api/secret-kubeconfig.ts';
import { dial } from '../../../../informers/api/transport/dial.ts';

const kubeconfig = (cluster = {}, user = {}) =>
  stringify({
    'current-context': 'c',
    contexts: [{ name: 'c', context: { cluster: 'c', user: 'u' } }],
    clusters: [{ name: 'c', cluster: { server: 'https://api.invalid', ...cluster } }],
    users: [{ name: 'u', user }],
  });
const read = (text: string) => endpointFromSecret(Buffer.from(text), { namespace: 'team', name: 'blue-kubeconfig' });

function refusal(text: string): string {
  try {
    return `accepted ${read(text).target.server}`;
  } catch (error) {
    expect(error.message).to.not.include('s3cret');
    return error.message;
  }
}

describe('a kubeconfig from a Secret', () => {
  const FIELDS = {
    cluster: ['certificate-authority', 'proxy-url'],
    user: ['client-certificate', 'client-key', 'tokenFile', 'token-file', 'exec', 'auth-provider', 'username', 'as'],
  };
  for (const [part, fields] of Object.entries(FIELDS)) {
    it(`may not have ${fields.join(', ')}`, () => {
      for (const field of fields) {
        const withValue = (value) =>
          part === 'user' ? kubeconfig({}, { [field]: value }) : kubeconfig({ [field]: value });
        expect(refusal(withValue('s3cret'))).to.include(
          `Secret team/blue-kubeconfig: ${part} "${part[0]}" has ${field}, but`,
        );
        expect(refusal(withValue(null))).to.include('accepted');
      }
    });
  }

  for (const [cause, text] of Object.entries({
    'no server that is an https URL': kubeconfig({ server: 'http://s3cret.invalid' }),
    'a login in the URL': kubeconfig({ server: 'https://me:s3cret@api.invalid' }),
    'has insecure-skip-tls-verify': kubeconfig({ 'insecure-skip-tls-verify': 'yes' }),
    'no PEM certificate': kubeconfig({ 'certificate-authority-data': btoa('s3cret') }),
    'not one line': kubeconfig({}, { token: 's3cret\r\nX: y' }),
    'line 1 is not valid YAML': 'token: "s3cret',
    'alias that is not allowed': `a: &s3cret [1]\nb: *s3cret\n${kubeconfig()}`,
    'larger than 64 KiB': `${kubeconfig()}#${'x'.repeat(65_536)}`,
    'more than 2000 YAML tokens': ']'.repeat(65_000),
    'is empty': '\n',
    'not a YAML mapping': '- s3cret',
  })) {
    it(`is refused with "${cause}"`, () => expect(refusal(text)).to.include(cause));
  }

  it('is refused when it nests without end', () => {
    expect(refusal('['.repeat(1900))).to.include('not valid YAML');
  });

  it("takes a name with no dot for a Service in the Secret's namespace", () => {
    const hosts = ['blue', 'localhost', 'blue.other', '192.0.2.1', '[2001:db8::1]'];
    expect(hosts.map((host) => read(kubeconfig({ server: `https://${host}:6443` })).target.host)).to.eql([
      'blue.team.svc',
      'localhost.team.svc',
      undefined,
      undefined,
      undefined,
    ]);
  });

  it('trusts only public authorities if it names none, and sends nothing unasked', () => {
    const { target, headers } = read(kubeconfig());
    expect([target.ca, target.proxy, target.cert, headers]).to.eql([
      tls.rootCertificates.join('\n'),
      undefined,
      undefined,
      {},
    ]);
  });

  it('reaches the Service as its own user, and checks the certificate against the name as written', async () => {
    const authority = await Authority.create();
    const [served, blue, green] = await Promise.all([
      authority.server(['blue'], []),
      authority.client('blue'),
      authority.client('green'),
    ]);
    const server = tls.createServer({ ...served, ca: authority.root.cert, requestCert: true }, (socket) => {
      socket.end(socket.getPeerCertificate().subject.CN);
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const asked = [];
    const lookup = (name, { all }, answer) => {
      asked.push(name);
      setImmediate(() => answer(null, all ? [{ address: '127.0.0.1', family: 4 }] : '127.0.0.1', 4));
    };
    const text = (host, { cert, key }) =>
      kubeconfig(
        { server: `https://${host}:${server.address().port}`, 'certificate-authority-data': btoa(authority.root.cert) },
        { 'client-certificate-data': btoa(cert), 'client-key-data': btoa(key) },
      );
    const seenAs = (host, pair) =>
      dial(read(text(host, pair)).target, { signal: new AbortController().signal, protocols: [], lookup }).then(
        async (socket) => (await socket.toArray()).join(''),
        (error) => error.code,
      );
    try {
      const seen = [await seenAs('blue', blue), await seenAs('blue', green), await seenAs('red', blue)];
      expect(seen).to.eql(['blue', 'green', 'ERR_TLS_CERT_ALTNAME_INVALID']);
      expect(asked).to.eql(['blue.team.svc', 'blue.team.svc', 'red.team.svc']);
      expect(refusal(text('blue', { cert: blue.cert, key: green.key }))).to.include(
        'certificate and key cannot be used',
      );
    } finally {
      server.close();
    }
  });
});
