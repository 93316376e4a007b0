import type { CapiCluster, Collection } from '../lab/api.ts';
import { enrol, PROFILE, putKubeconfig } from '../lab/fleet.ts';
import { HttpRelay, type Protocol } from '../lab/http-relay.ts';
import { EVERYTHING, User } from '../lab/user.ts';
import type { Dice } from './dice.ts';
import type { Action, Site, Workload } from './parts.ts';
import { Route } from './route.ts';

const ABSENCES = {
  'is paused': { spec: { paused: true } },
  'loses its label': { metadata: { labels: { [PROFILE]: null } } },
};
const PRESENCE = { metadata: { labels: { [PROFILE]: 'default' } }, spec: { paused: false } };

/** The way that one key of a tenant's Secret names, which this many replicas share. */
export async function routeFromSecret(site: Site, key: string, protocol: Protocol, replicas: number): Promise<Route> {
  const { infra, tenant, namespace, sim, labels } = site;
  const [relay, user] = await Promise.all([new HttpRelay(tenant, protocol).start(), User.create(tenant, EVERYTHING)]);
  const deliver = (): Promise<void> => {
    const kubeconfig = user.kubeconfig({ cluster: { server: relay.url } });
    return putKubeconfig(infra.api, { namespace, name: sim.clusterName, kubeconfig }, key);
  };
  await deliver();
  return new Route({ relay, user, labels: { api: 'tenant', ...labels }, deliver, sharedBy: replicas });
}

/** What an operator does to one tenant's Cluster and Secret. */
export class Membership implements Workload {
  private readonly clusters: Collection<CapiCluster>;
  private readonly title: string;
  private absent = false;

  constructor(
    private readonly site: Site,
    private readonly route: Route,
    private readonly dice: Dice,
  ) {
    this.clusters = site.infra.api.clusters(site.namespace);
    this.title = `the Cluster ${site.namespace}/${site.sim.clusterName}`;
  }

  async setUp(): Promise<void> {
    await enrol(this.site.infra.api, { namespace: this.site.namespace, name: this.site.sim.clusterName });
  }

  actions(): Action[] {
    if (this.absent) return [() => this.comeBack(), () => this.comeBack()];
    return [this.dice.oneIn(2) ? () => this.leave() : () => this.rotate()];
  }

  async calm(): Promise<void> {
    if (this.absent) await this.comeBack();
  }

  private async leave(): Promise<string> {
    const [what, patch] = this.dice.choose(Object.entries(ABSENCES));
    this.absent = true;
    await this.clusters.patch(this.site.sim.clusterName, patch);
    return `${this.title} ${what}`;
  }

  private async comeBack(): Promise<string> {
    this.absent = false;
    await this.clusters.patch(this.site.sim.clusterName, PRESENCE);
    return `${this.title} is enrolled again`;
  }

  private async rotate(): Promise<string> {
    await this.route.renewToken();
    return `${this.title} has its Secret rotated`;
  }
}
