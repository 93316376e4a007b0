import type { Api } from './api.ts';
import { ignoring } from './client.ts';
import { eventually, until } from './wait.ts';

const KINDS = { VirtualMachine: 'vm', VirtualMachineInstance: 'vmi', VirtualMachineInstanceMigration: 'vmim' };
const pluralOf = (kind: string): string => `${kind.toLowerCase()}s`;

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
      subresources: kind === 'VirtualMachineInstance' ? undefined : { status: {} },
      additionalPrinterColumns: Object.entries<string | undefined>(columns).map(([name, field = '']) => ({
        name,
        type: 'string',
        jsonPath: `.status.${field}`,
      })),
    };
    const names = { kind, plural: pluralOf(kind), shortNames: [shortName] };
    await api.definitions
      .create({
        metadata: { name: `${names.plural}.kubevirt.io` },
        spec: { group: 'kubevirt.io', scope: 'Namespaced', names, versions: [version] },
      })
      .catch(ignoring(409));
  }
  await eventually(() => Promise.all([api.vms().list(), api.vmis().list(), api.migrations().list()]));
}

/** Removes the definitions, and every VM and VMI with them. */
export async function removeKubeVirt(api: Api): Promise<void> {
  const names = Object.keys(KINDS).map((kind) => `${pluralOf(kind)}.kubevirt.io`);
  // Their finalizers would keep the definitions too.
  await Promise.all([api.vms().wipe(), api.vmis().wipe(), api.migrations().wipe()]).catch(ignoring(404));
  for (const name of names) await api.definitions.delete(name);
  for (const name of names) await until(async () => !(await api.definitions.find(name)));
}
