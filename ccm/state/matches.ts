import type { Instance } from '../../providers/instances.ts';
import type { TenantNode } from './tenant-node.ts';

/** The instance that each waiting Node last matched. Such a Node has no providerID yet to tell us when its VM is gone. */
export class Matches {
  private readonly byNode = new Map<string, { uid: string; instance: string; providerID: string }>();
  private readonly byInstance = new Map<string, string>();

  remember({ name, uid }: TenantNode, { name: instance, providerID }: Instance): void {
    this.forget(name);
    this.byNode.set(name, { uid, instance, providerID });
    this.byInstance.set(instance, name);
  }

  forget(name: string): void {
    const { instance = '' } = this.byNode.get(name) ?? {};
    if (this.byInstance.get(instance) === name) this.byInstance.delete(instance);
    this.byNode.delete(name);
  }

  providerIDOf({ name, uid }: TenantNode): string | undefined {
    const match = this.byNode.get(name);
    return match?.uid === uid ? match.providerID : undefined;
  }

  nodeOf(instance: string): string | undefined {
    return this.byInstance.get(instance);
  }
}
