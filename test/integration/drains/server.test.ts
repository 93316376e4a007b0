import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { Agent, request } from 'node:https';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect } from 'chai';
import { Admission } from '../../../hack/lab/admission.ts';
import { until } from '../../../hack/lab/wait.ts';
import { useWorld } from '../../support/world.ts';
import { HOLD, WITH_WEBHOOKS } from './scene.ts';

describe('the admission server', () => {
  const world = useWorld();
  const review = (more: object) =>
    JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request: more });
  const eviction = (name: string) =>
    review({ uid: 'u', namespace: world.namespace, name, operation: 'CREATE', kind: { kind: 'Eviction' }, object: {} });

  it('tells a caller without the token nothing, names what is wrong with a review, and stays up', async () => {
    const admission = new Admission(world.lab);
    await world.hosts.add('a1', { zone: 'a' });
    await world.sim.worker('w1', { host: 'a1', instant: true });
    const ccm = await world.start({ ...WITH_WEBHOOKS, args: [...admission.args, '-v=4'] });
    await Promise.all([world.initialized('w1'), world.hosts.cordon('a1')]);
    const port = await ccm.port('admission');
    const send = async (path: string, body = '', { method = 'POST', headers = {} } = {}) => {
      const outgoing = request({
        host: '127.0.0.1',
        port,
        path,
        method,
        headers,
        ca: world.lab.infra.ca,
        agent: false,
      });
      const [response] = await once(outgoing.end(body), 'response');
      return `${response.statusCode} ${await text(response)}`;
    };
    const [{ metadata }] = await world.infra.pods(world.namespace).list();
    const holdOf = async () => (await world.infra.vms(world.namespace).get('w1')).metadata.annotations?.[HOLD];
    const { token } = admission;

    for (const path of ['/', '/evictions', '//evictions', `/${token}x/evictions`, `/${token}`, `/${token}/other`]) {
      expect(await send(path, eviction(metadata.name)), path).to.equal('404 not found');
    }
    expect(await holdOf()).to.equal(undefined);
    for (const [body, options, answer] of [
      ['{', {}, '400 the body is not JSON'],
      ['[]', {}, '400 the body is not an AdmissionReview of admission.k8s.io/v1'],
      [review({ uid: 'u' }), {}, '400 the review has no request.namespace'],
      [eviction('x'), {}, '400 this path takes only the creation of a Pod'],
      ['', { method: 'GET' }, '405 only POST is served'],
      ['', { headers: { 'content-length': 4 << 20 } }, '413 the body is over 3 MiB'],
    ] as const) {
      expect(await send(`/${token}/pods`, body, options)).to.equal(answer);
    }

    const idle = Array.from({ length: 300 }, () =>
      connect(port, '127.0.0.1')
        .on('error', () => undefined)
        .resume(),
    );
    world.defer(() => idle.forEach((socket) => socket.destroy()));
    await until(() => idle.filter(({ closed }) => closed).length >= 300 - 256, {
      what: 'silent connections to be dropped',
    });
    await until(
      async () => (await send(`/${token}/evictions`, eviction(metadata.name))).includes('"code":429') && holdOf(),
    );

    const next = 'another-token-of-some-length';
    writeFileSync(`${admission.folder}/token`, `${next}\n`);
    await until(async () => (await send(`/${next}/evictions`, eviction('x'))).startsWith('200'), { interval: 200 });
    expect(ccm.process.stderr).not.to.include(token).and.not.include(next);
  });

  it('answers on after SIGTERM, and keeps no connection that its end could cut in mid-request', async () => {
    const admission = new Admission(world.lab);
    const ccm = await world.start({ ...WITH_WEBHOOKS, args: admission.args });
    const agent = new Agent({ keepAlive: true, ca: world.lab.infra.ca });
    world.defer(() => agent.destroy());
    const url = `https://127.0.0.1:${await ccm.port('admission')}/${admission.token}/evictions`;
    const send = async () => {
      const [response] = await once(request(url, { method: 'POST', agent }).end(eviction('x')), 'response');
      await text(response);
      return [response.statusCode, response.headers.connection];
    };
    expect(await send()).to.eql([200, 'keep-alive']);
    ccm.signal('SIGTERM');
    await ccm.waitForLog('Stopping');
    expect(await send()).to.eql([200, 'close']);
  });

  it('does not start without its files, and says which', async () => {
    const args = [
      '--admission-bind-address=127.0.0.1:0',
      `--admission-cert-dir=${world.file('empty/x', '').slice(0, -2)}`,
    ];
    const { code, stderr } = await world.run([], { args });
    expect(code).to.equal(1);
    expect(stderr).to.match(/cannot serve --admission-bind-address: .*empty\/tls\.crt/);
  });
});
