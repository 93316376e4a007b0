import { expect } from 'chai';
import { SecretCredentials } from '../../../../ccm/fleet/credentials.ts';
import type { SecretRead } from '../../../../ccm/fleet/secret.ts';
import { Away } from '../../../../informers/api/errors.ts';
import { testContext } from '../../support/context.ts';

const MISSING: SecretRead = { fault: { reason: 'SecretMissing', message: 'missing' } };
const holding = (token: string): SecretRead => ({
  endpoint: { namespace: '', headers: { token }, target: { server: 'https://tenant' } },
});

function setUp(first: SecretRead) {
  const { clock, log, signal } = testContext();
  const secret = { now: first as SecretRead | Error, reads: 0 };
  const read = async () => {
    secret.reads++;
    if (secret.now instanceof Error) throw secret.now;
    return secret.now;
  };
  const credentials = new SecretCredentials({ read, clock, log });
  void credentials.follow(signal);
  return { clock, secret, credentials, token: () => credentials.endpoint?.headers.token };
}

describe("a tenant's Secret", () => {
  it('is found within 2 s once a machine has been seen, however long it has been missing', async () => {
    const { clock, secret, credentials, token } = setUp(MISSING);
    await clock.tick(3_600_000);
    expect(secret.reads).to.be.below(200);
    credentials.expect();
    await clock.tick(240_000);
    secret.now = holding('a');
    await clock.tick(2000);
    expect(token()).to.equal('a');
  });

  it('is found within 2 s after an outage of the infra cluster, however long', async () => {
    const { clock, secret, credentials, token } = setUp(MISSING);
    let end: () => void;
    secret.now = new Away('away', new Promise((resolve) => (end = resolve)));
    credentials.expect();
    await clock.tick(3_600_000);
    secret.now = holding('a');
    end!();
    await clock.tick(2000);
    expect(token()).to.equal('a');
  });

  it('is read about once a minute while all is well', async () => {
    const { clock, secret, token } = setUp(holding('a'));
    await clock.tick(600_000);
    expect(secret.reads).to.be.within(10, 16);
    secret.now = holding('b');
    await clock.tick(60_000);
    expect(token()).to.equal('b');
  });

  it('is read at once after a 401, and every 10 s while the tenant is away', async () => {
    const { clock, secret, credentials, token } = setUp(holding('a'));
    await clock.tick(5000);
    secret.now = holding('b');
    credentials.rejected();
    await clock.tick();
    expect(token()).to.equal('b');
    secret.reads = 0;
    for (let second = 0; second < 600; second++) await Promise.all([credentials.load(), clock.tick(1000)]);
    expect(secret.reads).to.be.within(58, 64);
  });

  it('keeps its last good content when it goes, or cannot be read', async () => {
    const { clock, secret, credentials, token } = setUp(holding('a'));
    for (const now of [new Error('HTTP 500'), MISSING]) {
      secret.now = now;
      await clock.tick(60_000);
      expect([token(), credentials.fault]).to.eql(['a', now === MISSING ? MISSING.fault : undefined]);
    }
  });
});
