import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { parseAllDocuments } from 'yaml';
import type { Rights } from './deployment.ts';
import type { Lab } from './lab.ts';
import type { KubernetesObject, V1PolicyRule, V1RoleRef } from './objects.ts';
import type { Grant } from './user.ts';

const CHART = fileURLToPath(new URL('../../deploy/chart', import.meta.url));
const PLACEHOLDER = 'release-namespace';

export type Manifest = KubernetesObject & { rules?: V1PolicyRule[]; roleRef?: V1RoleRef };

export const manifestsIn = (yaml: string): Manifest[] =>
  parseAllDocuments(yaml).flatMap((document) => (document.toJS() as Manifest | null) ?? []);

/** What the bindings among some manifests grant, whoever their subjects are. */
export function grantsOf(manifests: Manifest[], defaultNamespace: string): Grant[] {
  return manifests.flatMap(({ kind, metadata, roleRef }) => {
    if (!roleRef) return [];
    const namespace = kind === 'RoleBinding' ? (metadata?.namespace ?? defaultNamespace) : undefined;
    const role = manifests.find((other) => other.kind === roleRef.kind && other.metadata?.name === roleRef.name);
    return role ? { namespace, rules: role.rules ?? [] } : { namespace, roleRef };
  });
}

/** The rights that real Helm renders from the chart. */
export class Chart {
  private readonly renders = new Map<string, Promise<Grant[]>>();

  constructor(private readonly lab: Lab) {}

  /** Undefined where there is no Helm to be had. */
  async rights(values: Record<string, unknown>, namespace: string): Promise<Rights | undefined> {
    const helm = await this.lab.programs.optional('helm');
    if (!helm) return undefined;
    const [infra, tenant] = await Promise.all([
      this.render(helm, values),
      this.render(helm, { ...values, tenantRBAC: { render: true } }),
    ]);
    return { infra: infra.map((grant) => (grant.namespace === PLACEHOLDER ? { ...grant, namespace } : grant)), tenant };
  }

  private render(helm: string, values: object): Promise<Grant[]> {
    const { sandbox } = this.lab;
    const text = JSON.stringify(values);
    const run = async (): Promise<Grant[]> => {
      const file = sandbox.write(`values-${randomUUID()}.json`, text);
      const yaml = await sandbox.spawn(helm, ['template', 'lab', CHART, '-n', PLACEHOLDER, '-f', file]).output();
      return grantsOf(manifestsIn(yaml), PLACEHOLDER);
    };
    const grants = this.renders.get(text) ?? run();
    this.renders.set(text, grants);
    return grants;
  }
}
