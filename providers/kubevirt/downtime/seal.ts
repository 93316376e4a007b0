// KubeVirt forgets a VMI's host with the VMI, and we may not write to VMs, so a trail outlasts us on the tenant's Node.
// It is sealed with the VM's UID, which is random and which a tenant is never shown: it can neither read the hosts'
// names nor make up a trail. The seal covers the VM's version, so it is void once anything has happened to the VM.
import { createCipheriv, createDecipheriv, createHmac } from 'node:crypto';
import type { Stored } from '../../../informers/cache/store.ts';
import type { LastHosts } from './last-hosts.ts';

const CIPHER = 'aes-256-gcm';
const [IV, TAG] = [12, 16];

/** A VM at one version, and the VMI that it has then. */
export interface Moment {
  vm: Stored;
  vmi?: Stored;
}

const derive = ({ vm, vmi }: Moment, purpose: string): Buffer =>
  createHmac('sha256', vm.uid)
    .update(JSON.stringify([purpose, vm.resourceVersion, vmi?.uid]))
    .digest();

/** The same trail at the same moment gives the same text, so that it is not written again. */
export function seal({ hosts, since }: LastHosts, moment: Moment): string {
  const plain = JSON.stringify({ hosts, since });
  const iv = derive(moment, `iv ${plain}`).subarray(0, IV);
  const cipher = createCipheriv(CIPHER, derive(moment, 'key'), iv);
  return Buffer.concat([iv, cipher.update(plain), cipher.final(), cipher.getAuthTag()]).toString('base64url');
}

/** Nothing unless we sealed it, at this very moment. */
export function unseal(sealed: string, moment: Moment): LastHosts | undefined {
  const bytes = Buffer.from(sealed, 'base64url');
  try {
    const decipher = createDecipheriv(CIPHER, derive(moment, 'key'), bytes.subarray(0, IV), { authTagLength: TAG });
    decipher.setAuthTag(bytes.subarray(-TAG));
    return JSON.parse(
      Buffer.concat([decipher.update(bytes.subarray(IV, -TAG)), decipher.final()]).toString(),
    ) as LastHosts;
  } catch {
    return undefined;
  }
}
