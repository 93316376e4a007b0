import { once } from 'node:events';
import { request } from 'node:https';
import { dirname } from 'node:path';
import { expect } from 'chai';
import { serveAdmission } from '../../../../ccm/admission/server.ts';
import { Authority } from '../../../../hack/lab/authority.ts';
import { Sandbox } from '../../../../hack/lab/sandbox.ts';
import { testContext } from '../../support/context.ts';

describe("the webhooks' server", () => {
  it('passes on no eviction that comes without the token', async () => {
    const [context, sandbox, authority] = [testContext(), new Sandbox(), await Authority.create('a')];
    const [{ cert, key }, token, host] = [await authority.server(), 't'.repeat(16), '127.0.0.1'];
    sandbox.write('tls.crt', cert);
    sandbox.write('tls.key', key);
    const folder = dirname(sandbox.write('token', token));
    const asked = [];
    const webhooks = { evictions: async ({ name }) => void asked.push(name) };
    try {
      const port = await serveAdmission({ host, port: 0, folder }, { ...context, webhooks, meter: { observe() {} } });
      const send = async (name: string) => {
        const eviction = {
          uid: 'u',
          namespace: 'ns',
          name,
          operation: 'CREATE',
          kind: { kind: 'Eviction' },
          object: {},
        };
        const body = JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request: eviction });
        const options = {
          host,
          port,
          path: `/${name}/evictions`,
          method: 'POST',
          ca: authority.root.cert,
          agent: false,
        };
        const [response] = await once(request(options).end(body), 'response');
        return response.resume().statusCode;
      };
      expect([await send('u'.repeat(16)), await send(token), asked]).to.eql([404, 200, [token]]);
    } finally {
      context.end.abort();
      await sandbox.close();
    }
  });
});
