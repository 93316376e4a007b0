import { expect } from 'chai';
import { EventRecorder } from '../../../../ccm/runtime/events.ts';
import { Metrics } from '../../../../ccm/telemetry/metrics.ts';
import { Client } from '../../../../informers/api/client.ts';
import { ApiError } from '../../../../informers/api/errors.ts';
import { testContext } from '../../support/context.ts';

function setUp(answer: (request) => unknown = () => ({})) {
  const context = testContext();
  const sent = [];
  const api = {
    name: 'tenant',
    async request(request) {
      sent.push(`${request.method} ${request.body.count}`);
      return answer(request);
    },
  };
  const metrics = new Metrics({ version: 'test', metrics: [] }).queue('events');
  const recorder = new EventRecorder({ ...context, client: new Client({ ...context, api }), identity: 'me', metrics });
  const warn = async () => {
    recorder.warning({ name: 'w1', uid: 'u' }, { reason: 'VMINotFound', message: 'm' });
    await context.clock.tick();
  };
  return { ...context, sent, warn };
}

const refuse = (method: string, code: number) => (request) => {
  if (request.method === method) throw new ApiError(code, {});
};

describe('the Event recorder', () => {
  it('folds a burst of repeats into one later update', async () => {
    const { clock, sent, warn } = setUp();
    for (let index = 0; index < 5; index++) await warn();
    await clock.tick(60_000);
    expect(sent).to.eql(['POST 1', 'PATCH 5']);
  });

  it("folds into an earlier process's Event", async () => {
    const { sent, warn } = setUp(refuse('POST', 409));
    await warn();
    expect(sent).to.eql(['POST 1', 'PATCH 2']);
  });

  it('writes an Event again once it has expired', async () => {
    const { clock, sent, warn } = setUp(refuse('PATCH', 404));
    await warn();
    await clock.tick(3_600_000);
    await warn();
    expect(sent).to.eql(['POST 1', 'PATCH 2', 'POST 2']);
  });

  it('gives up on a failing Event, and never takes that for an outage', async () => {
    const local = [];
    const { clock, warn } = setUp(({ refusalIsLocal }) => {
      local.push(refusalIsLocal);
      throw new ApiError(429, {});
    });
    await warn();
    await clock.tick(600_000);
    expect(local).to.eql([true, true, true, true]);
  });

  it('does not retry a refusal', async () => {
    const { clock, sent, warn } = setUp(refuse('POST', 403));
    await warn();
    await clock.tick(60_000);
    expect(sent).to.eql(['POST 1']);
  });
});
