import { chmodSync, readFileSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import { Authority, SERVER_NAME } from '../../hack/lab/authority.ts';
import type { Controller } from '../../hack/lab/controller.ts';
import { EVERYTHING, User } from '../../hack/lab/user.ts';
import { until } from '../../hack/lab/wait.ts';
import { useWorld } from '../support/world.ts';
import { inProcess } from './in-process.ts';
import { metricIs, useScene, writesOf } from './scene.ts';

const UP = 'kubevirt_ccm_api_server_up';

describe('credentials', () => {
  const world = useWorld();
  const { joins, moves } = useScene(world);

  /** A folder that changes as a mounted Secret does: each file is a link through `..data`, which is swapped. */
  function secretVolume(name: string) {
    const folder = dirname(world.file(`${name}/.keep`, ''));
    const linked = new Set<string>();
    let version = 0;
    return {
      path: (file: string) => join(folder, file),
      publish(files: Record<string, string>) {
        version++;
        for (const [file, text] of Object.entries(files)) world.file(`${name}/..${version}/${file}`, text);
        symlinkSync(`..${version}`, join(folder, '..next'));
        renameSync(join(folder, '..next'), join(folder, '..data'));
        rmSync(join(folder, `..${version - 1}`), { recursive: true, force: true });
        for (const file of Object.keys(files)) {
          if (!linked.has(file)) symlinkSync(`..data/${file}`, join(folder, file));
          linked.add(file);
        }
      },
    };
  }

  async function newUser(side: 'infra' | 'tenant') {
    const user = await User.create(world.lab[side], EVERYTHING);
    world.defer(() => user.revoke());
    return user;
  }

  function expectUnlogged({ process }: Controller, ...secrets: string[]) {
    for (const secret of secrets) expect(process.stderr + process.stdout).to.not.include(secret);
  }

  it('are picked up when the kubeconfig appears, and when it or a token file is replaced', async () => {
    const [kubeconfig, token] = [secretVolume('kubeconfig'), secretVolume('token')];
    const [tenant1, tenant2] = [await newUser('tenant'), await newUser('tenant')];
    const [infra1, infra2] = [await newUser('infra'), await newUser('infra')];
    token.publish({ token: infra1.token });
    const relay = await world.relay('infra');
    const ccm = await world.start({
      args: [`--kubeconfig=${kubeconfig.path('value')}`, '-v=4'],
      kubeconfigs: { infra: { user: { tokenFile: token.path('token') } } },
      via: { infra: relay },
      wait: 'listening',
    });
    await ccm.waitForLog(/kubeconfig\/value/);
    expect((await ccm.get('/healthz')).status).to.equal(200);
    kubeconfig.publish({ value: tenant1.kubeconfig() });
    await joins('w1');

    kubeconfig.publish({ value: tenant2.kubeconfig() });
    token.publish({ token: `${infra2.token}\n` });
    await Promise.all([tenant1.revoke(), infra1.revoke()]);
    relay.cut();
    await Promise.all([joins('w2'), moves('w1', 'b')]);
    await until(() => writesOf(tenant2).some(({ name }) => name === 'w2') && infra2.requests().length > 0);
    expectUnlogged(ccm, tenant1.token, tenant2.token, infra1.token, infra2.token);
  });

  it('follow a client certificate on disk, and outlast a kubeconfig that turns to nonsense', async () => {
    const [first, second] = [await newUser('tenant'), await newUser('tenant')];
    const pairs = await Promise.all([first, second].map(({ username }) => world.lab.tenant.authority.client(username)));
    const volume = secretVolume('certificate');
    const user = { 'client-certificate': 'cert', 'client-key': 'key' };
    const value = world.lab.tenant.kubeconfig({ user });
    volume.publish({ value, ...pairs[0]! });
    const infra = secretVolume('infra');
    const { token } = await newUser('infra');
    infra.publish({ value: world.lab.infra.kubeconfig({ user: { token } }) });
    const ccm = await world.start({
      args: [`--kubeconfig=${volume.path('value')}`, `--infra-kubeconfig=${infra.path('value')}`, '-v=4'],
    });
    await joins('w1');

    infra.publish({ value: `users: [{token: "${token}` });
    volume.publish({ value, ...pairs[1]! });
    await first.revoke();
    await ccm.waitForLog(/infra\/value/);
    await joins('w2');
    expectUnlogged(ccm, token, ...pairs.flatMap(({ key }) => [key.split('\n')[1]!, btoa(key).slice(40, 100)]));
  });

  it('come from an exec plugin, which is asked again after a 401', async () => {
    const { token } = await newUser('tenant');
    const apiVersion = 'client.authentication.k8s.io/v1';
    const answer = (token: string) =>
      world.file('answer', JSON.stringify({ apiVersion, kind: 'ExecCredential', status: { token } }));
    const runs = world.file('runs', '');
    const command = world.file('plugin', '#!/bin/sh\necho run >> "$RUNS"\ncat "$1"\n');
    chmodSync(command, 0o700);
    const exec = { apiVersion, command, args: [answer('expired-token')], env: [{ name: 'RUNS', value: runs }] };
    const ccm = await world.start({ kubeconfigs: { tenant: { user: { exec } } }, args: ['-v=4'], wait: 'listening' });
    await ccm.waitForLog(/401|Unauthorized/);
    answer(token);
    await joins('w1');
    const before = readFileSync(runs, 'utf8');
    await joins('w2');
    expect(readFileSync(runs, 'utf8')).to.equal(before);
    expectUnlogged(ccm, token, 'expired-token');
  });

  it('are not sent to a server with the wrong name or authority', async () => {
    const via = { tenant: await world.httpRelay('tenant'), infra: await world.httpRelay('infra') };
    const stranger = await Authority.create('stranger');
    const kubeconfigs = {
      tenant: { cluster: { 'tls-server-name': 'other.lab.invalid' } },
      infra: { cluster: { 'certificate-authority-data': btoa(stranger.root.cert) } },
    };
    const ccm = await world.start({ via, kubeconfigs, wait: 'listening' });
    await Promise.all([ccm.waitForLog(/tenant.*cert/), ccm.waitForLog(/infra.*cert/)]);
    await metricIs(ccm, UP, 0);
    expect([...via.tenant.requests, ...via.infra.requests]).to.deep.equal([]);
  });

  it('go through proxy-url or HTTPS_PROXY, with its login, to the name in tls-server-name', async () => {
    const [own, general] = [await world.proxy(), await world.proxy()];
    const [tenant, infra] = [`${SERVER_NAME}:${world.lab.tenant.port}`, `alias.lab.invalid:${world.lab.infra.port}`];
    const ccm = await world.start({
      kubeconfigs: {
        tenant: { cluster: { server: `https://${tenant}`, 'proxy-url': own.url } },
        infra: { cluster: { server: `https://${infra}`, 'tls-server-name': SERVER_NAME } },
      },
      env: { HTTPS_PROXY: general.url.replace('//', '//user:open%20sesame@'), NO_PROXY: 'unrelated.invalid' },
      args: ['-v=4'],
    });
    await joins('w1');
    // A slow machine may make it dial twice.
    const kinds = ({ tunnels }: typeof own) => [...new Set(tunnels.map((t) => `${t.target} ${t.authorization}`))];
    expect(kinds(own)).to.deep.equal([`${tenant} undefined`]);
    expect(kinds(general)).to.deep.equal([`${infra} Basic ${btoa('user:open sesame')}`]);
    expectUnlogged(ccm, 'sesame');
  });

  it('go round HTTPS_PROXY to loopback and to names in NO_PROXY', async () => {
    const proxy = await world.proxy();
    const deployment = await world.deploy({
      via: { tenant: { url: `https://${SERVER_NAME}:${world.lab.tenant.port}` } },
    });
    const env = { HTTPS_PROXY: proxy.url, NO_PROXY: 'unrelated.invalid, .lab.invalid' };
    await inProcess(deployment, { env, resolves: () => true }, () => joins('w1'));
    expect(proxy.tunnels).to.deep.equal([]);
  });
});
