import { expect } from 'chai';
import { parseFleetConfig } from '../../../../ccm/config/fleet.ts';
import { parseSelector } from '../../../../ccm/config/selector.ts';
import { PROFILE_LABEL, trimCluster } from '../../../../ccm/fleet/cluster.ts';
import { planEnrolment, planRemoval } from '../../../../ccm/fleet/plan.ts';

const { profiles } = parseFleetConfig(`profiles:
  default:
  beside: {mode: beside}
  teams: {namespaces: ['team-*', green]}
`);
const scope = { profiles, selector: parseSelector('shard!=other') };

function cluster({
  profile = 'default' as string | null,
  namespace = 'blue',
  labels = {},
  annotations = {},
  spec = {},
} = {}) {
  const all = { ...(profile !== null && { [PROFILE_LABEL]: profile }), ...labels };
  return trimCluster({ metadata: { name: 'web', namespace, labels: all, annotations }, spec });
}

const NOT_OURS = {
  'with no label': [cluster({ profile: null }), 'Unlabelled'],
  'paused by its spec': [cluster({ spec: { paused: true } }), 'Paused'],
  'paused by an empty annotation': [cluster({ annotations: { 'cluster.x-k8s.io/paused': '' } }), 'Paused'],
  'marked for a move': [cluster({ annotations: { 'clusterctl.cluster.x-k8s.io/delete-for-move': '' } }), 'Paused'],
  'of another shard': [cluster({ labels: { shard: 'other' } }), 'OtherShard'],
  'with an unknown profile': [cluster({ profile: 'constructor' }), 'UnknownProfile'],
  'with an empty label': [cluster({ profile: '' }), 'UnknownProfile'],
  "outside its profile's namespaces": [cluster({ profile: 'teams' }), 'NamespaceNotAllowed'],
} as const;

describe('the plan for a Cluster', () => {
  const deletion = (before = cluster(), last = before) => ({ key: 'blue/web', via: 'watch' as const, before, last });

  it('enrols one in a namespace that its profile names', () => {
    for (const namespace of ['team-a', 'green']) {
      expect(planEnrolment(cluster({ profile: 'teams', namespace }), scope)).to.eql({
        state: 'Enrolled',
        profile: profiles.get('teams'),
      });
    }
  });

  it('removes the load balancers of one that was seen to be deleted', () => {
    expect(planRemoval(deletion(), scope)).to.equal(profiles.get('default'));
  });

  for (const [what, [other, state]] of Object.entries(NOT_OURS)) {
    it(`neither serves nor clears up after one ${what}`, () => {
      expect(planEnrolment(other, scope).state).to.equal(state);
      expect(planRemoval(deletion(other, cluster()), scope)).to.equal(undefined);
      expect(planRemoval(deletion(cluster(), other), scope)).to.equal(undefined);
    });
  }

  it('leaves load balancers to the Go controller in the mode beside', () => {
    expect(planRemoval(deletion(cluster({ profile: 'beside' })), scope)).to.equal(undefined);
  });

  it('removes nothing for one that is only missing from a list', () => {
    for (const via of ['list', 'new-history'] as const) {
      expect(planRemoval({ ...deletion(), via }, scope)).to.equal(undefined);
    }
  });
});
