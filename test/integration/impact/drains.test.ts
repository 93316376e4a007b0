import { expect } from 'chai';
import { inParallel } from '../../../hack/lab/wait.ts';
import { need } from '../../support/programs.ts';
import { useWorld } from '../../support/world.ts';
import { drain } from './drain.ts';
import { generate } from './generate.ts';
import { Infra } from './infra.ts';
import { judge } from './judge.ts';
import { Tenant } from './tenant.ts';

/** As in `1-500`, or `7,19`. */
const SEEDS = (process.env.DRAINS ?? '1-24').split(',').flatMap((range) => {
  const [first, last = first] = range.split('-').map(Number);
  return Array.from({ length: last - first + 1 }, (_, i) => first + i);
});
const AT_ONCE = 16;

describe('impact, against real drains of generated clusters', () => {
  const world = useWorld();

  it('never says "no harm" where harm follows', async function () {
    this.timeout(0);
    await need(this, 'kube-scheduler');
    await need(this, 'kube-controller-manager');
    const api = world.tenant;
    const rates = ['--kube-api-qps=500', '--kube-api-burst=1000'];
    await Promise.all([
      world.scheduler(),
      world.controllerManager(['replicaset', 'statefulset', 'disruption'], 'tenant', rates),
    ]);
    const watch = await api.pods().watch();
    world.defer(() => watch.stop());

    const results: { verdict: string; harmed: boolean }[] = [];
    const wrong: string[] = [];
    const tryOut = async (seed: number) => {
      const given = generate(seed);
      const tenant = new Tenant(api, watch, given);
      const infra = new Infra(tenant);
      for (const name of [given.id, `${given.id}-infra`]) await api.namespaces.create({ metadata: { name } });
      await infra.create();
      await tenant.create();
      const { impact, endless } = await judge(tenant, infra);
      const pods = tenant.pods().map(({ metadata, spec }) => `${metadata.name} on ${spec.nodeName}`);
      const { harms, emptied } = await drain(tenant, infra);
      await tenant.remove();

      const { verdict, unknown } = impact;
      const said = impact.hosts.flatMap((host) => host.harms.map(({ name, harm, why }) => `${name}: ${harm}: ${why}`));
      const line = JSON.stringify({ seed, verdict, harms, said, unknown, endless: endless?.why, pods });
      if (process.env.LAB_LOGS) console.error(line);
      if ((verdict === 'none' && harms.length > 0) || (endless && emptied.size > 0)) wrong.push(line);
      results.push({ verdict, harmed: harms.length > 0 });
    };
    await inParallel(
      SEEDS,
      (seed) => tryOut(seed).catch((error) => wrong.push(`seed ${seed}: ${error.stack}`)),
      AT_ONCE,
    );

    const count = (verdict: string, harmed: boolean) =>
      results.filter((each) => each.verdict === verdict && each.harmed === harmed).length;
    const row = (verdict: string) => ({
      'harm followed': count(verdict, true),
      'none followed': count(verdict, false),
    });
    console.table({ 'no harm': row('none'), 'possible harm': row('possible'), 'cannot tell': row('unknown') });
    expect(wrong).to.eql([]);
    // A model that always warned, or drains that never did harm, would prove nothing.
    if (SEEDS.length > 10) expect([count('none', false), count('possible', true)]).to.not.include(0);
  });
});
