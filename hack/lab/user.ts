import { randomBytes } from 'node:crypto';
import type { V1PolicyRule, V1RoleRef } from './objects.ts';
import type { Collection } from './api.ts';
import type { AuditedRequest } from './audit.ts';
import type { Cluster, KubeconfigParts } from './cluster.ts';
import { until } from './wait.ts';

/** Rules, or an existing role, in one namespace or else cluster-wide. */
export type Grant = { namespace?: string } & ({ rules: V1PolicyRule[] } | { roleRef: V1RoleRef });

export const EVERYTHING: Grant[] = [{ rules: [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }] }];

const RBAC = 'rbac.authorization.k8s.io';
const HOME = 'default';
const unique = (): string => `lab-${randomBytes(5).toString('hex')}`;

/** A fresh service account, with only the rights that it is granted. */
export class User {
  readonly username: string;
  token = '';
  private readonly account = unique();
  private granted: { remove: () => Promise<unknown>; probe: object }[] = [];

  private constructor(readonly cluster: Cluster) {
    this.username = `system:serviceaccount:${HOME}:${this.account}`;
  }

  static async create(cluster: Cluster, grants: Grant[] = []): Promise<User> {
    const user = new User(cluster);
    await cluster.api.of('v1', 'ServiceAccount', HOME).create({ metadata: { name: user.account } });
    [user.token] = await Promise.all([user.newToken(), user.grant(grants)]);
    return user;
  }

  async newToken(): Promise<string> {
    const path = `/api/v1/namespaces/${HOME}/serviceaccounts/${this.account}/token`;
    const body = { spec: { expirationSeconds: 7 * 86_400 } };
    return (await this.cluster.api.request<{ status: { token: string } }>('POST', path, body)).status.token;
  }

  kubeconfig(parts: KubeconfigParts = {}): string {
    return this.cluster.kubeconfig({ user: { token: this.token }, ...parts });
  }

  /** Its requests so far, from the audit log. The server writes an entry just after it answers. */
  requests(): AuditedRequest[] {
    return this.cluster.audit.requests(this.username);
  }

  /** Resolves once the API server honours the grants. */
  async grant(grants: Grant[]): Promise<void> {
    await Promise.all(grants.map((grant) => this.bind(grant)));
  }

  /** Resolves once the API server refuses what was granted. Open watches go on. */
  async revoke(): Promise<void> {
    const granted = this.granted.splice(0);
    await Promise.all(granted.map(({ remove }) => remove()));
    await Promise.all(granted.map(({ probe }) => until(async () => !(await this.allowed(probe)))));
  }

  private async bind(grant: Grant): Promise<void> {
    const { namespace } = grant;
    const of = (kind: string): Collection<{ metadata?: { name?: string } } & Record<string, unknown>> =>
      this.cluster.api.of(`${RBAC}/v1`, kind, kind.startsWith('Cluster') ? undefined : namespace);
    const kind = namespace ? 'Role' : 'ClusterRole';
    const name = unique();
    const roleRef = 'roleRef' in grant ? grant.roleRef : { apiGroup: RBAC, kind, name };
    const role = await ('rules' in grant
      ? of(kind).create({ metadata: { name }, rules: grant.rules })
      : of(roleRef.kind).get(roleRef.name));
    const subjects = [{ kind: 'ServiceAccount', namespace: HOME, name: this.account }];
    await of(`${kind}Binding`).create({ metadata: { name }, roleRef, subjects });

    const rule = (role.rules as V1PolicyRule[] | null)?.find(({ resources }) => resources);
    const [resource, subresource] = rule?.resources?.[0]?.split('/') ?? [];
    const [group, verb] = [rule?.apiGroups?.[0], rule?.verbs[0]];
    const probe = { namespace, group, resource, subresource, verb, name: rule?.resourceNames?.[0] };
    this.granted.push({ probe, remove: () => Promise.all([of(`${kind}Binding`).delete(name), of(kind).delete(name)]) });
    if (rule) await until(() => this.allowed(probe), { interval: 2, what: 'RBAC to take effect' });
  }

  private async allowed(resourceAttributes: object): Promise<boolean> {
    const reviews = this.cluster.api.of('authorization.k8s.io/v1', 'SubjectAccessReview');
    const review = await reviews.create({ spec: { user: this.username, resourceAttributes } });
    return (review.status as { allowed: boolean }).allowed;
  }
}
