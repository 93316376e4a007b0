import { expect } from 'chai';
import { Credentials } from '../../../../ccm/admission/credentials.ts';
import { Authority } from '../../../../hack/lab/authority.ts';
import { virtualClock } from '../../support/clock.ts';

async function material(name: string) {
  const authority = await Authority.create(name);
  return { ...(await authority.server()), token: name.repeat(16), ca: authority.root.cert };
}

describe("the webhooks' credentials", () => {
  async function changing() {
    const [a, b] = await Promise.all([material('a'), material('b')]);
    const server = { bundle: a.ca as string | Error, reads: 0 };
    const clock = virtualClock();
    const credentials = new Credentials(clock, async () => {
      server.reads++;
      if (server.bundle instanceof Error) throw server.bundle;
      return server.bundle;
    });
    credentials.offer(a);
    const former = await credentials.context();
    credentials.offer(b);
    return { a, b, server, clock, credentials, former };
  }

  it('show the certificate that API servers trust, and ask only in the midst of a change', async () => {
    const { b, server, credentials, former } = await changing();
    expect(server.reads).to.equal(0);
    for (const shown of await Promise.all([credentials.context(), credentials.context()]))
      expect(shown).to.equal(former);
    expect(server.reads).to.equal(1);
    server.bundle = new Error('away');
    expect(await credentials.context()).to.equal(former);
    server.bundle = b.ca;
    expect(await credentials.context()).not.to.equal(former);
    await credentials.context();
    expect(server.reads).to.equal(3);
  });

  it('end the former ones after five minutes', async () => {
    const { a, b, clock, credentials, former } = await changing();
    const accepted = () => [a.token, b.token, '', 'c'.repeat(16)].map((token) => credentials.accepts(token));
    await clock.tick(299_000);
    expect(accepted()).to.eql([true, true, false, false]);
    await clock.tick(1000);
    expect(accepted()).to.eql([false, true, false, false]);
    expect(await credentials.context()).not.to.equal(former);
  });

  it('keep what works when offered what does not, and take a token alone', async () => {
    const { a, b, credentials } = await changing();
    expect(() => credentials.offer({ token: 'short' })).to.throw('at least 16');
    expect(() => credentials.offer({ cert: a.cert })).to.throw('mismatch');
    expect(credentials.isNewest(b)).to.equal(true);
    expect(credentials.offer({ token: 'c'.repeat(16) })).to.include({ cert: b.cert });
  });
});
