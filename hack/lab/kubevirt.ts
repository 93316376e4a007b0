import type { V1CustomResourceDefinition } from './objects.ts';
import type { Api, Collection } from './api.ts';
import { ignoring } from './client.ts';
import { eventually, until } from './wait.ts';

const KINDS = { VirtualMachine: 'vm', VirtualMachineInstance: 'vmi' };
const pluralOf = (kind: string): string => `${kind.toLowerCase()}s`;
const definitions = (api: Api): Collection<V1CustomResourceDefinition> =>
  api.of('apiextensions.k8s.io/v1', 'CustomResourceDefinition');

/** Definitions with KubeVirt's names and subresources, which accept any content. */
export async function installKubeVirt(api: Api): Promise<void> {
  for (const [kind, shortName] of Object.entries(KINDS)) {
    const isVM = kind === 'VirtualMachine';
    const columns = isVM
      ? { Status: 'printableStatus' }
      : { Phase: 'phase', Host: 'nodeName', IP: 'interfaces[0].ipAddress' };
    const version = {
      name: 'v1',
      served: true,
      storage: true,
      schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      subresources: isVM ? { status: {} } : undefined,
      additionalPrinterColumns: Object.entries<string | undefined>(columns).map(([name, field = '']) => ({
        name,
        type: 'string',
        jsonPath: `.status.${field}`,
      })),
    };
    const names = { kind, plural: pluralOf(kind), shortNames: [shortName] };
    await definitions(api)
      .create({
        metadata: { name: `${names.plural}.kubevirt.io` },
        spec: { group: 'kubevirt.io', scope: 'Namespaced', names, versions: [version] },
      })
      .catch(ignoring(409));
  }
  await eventually(() => Promise.all([api.vms().list(), api.vmis().list()]));
}

/** Removes the definitions, and every VM and VMI with them. */
export async function removeKubeVirt(api: Api): Promise<void> {
  const names = Object.keys(KINDS).map((kind) => `${pluralOf(kind)}.kubevirt.io`);
  // Their finalizers would keep the definitions too.
  await Promise.all([api.vms().wipe(), api.vmis().wipe()]).catch(ignoring(404));
  for (const name of names) await definitions(api).delete(name);
  for (const name of names) await until(async () => !(await definitions(api).find(name)));
}
