// KubeVirt forgets a VMI's host with the VMI, and we may not write to VMs, so what we know outlasts us on the tenant's
// Node. It is sealed with the VM's UID, which is random and which a tenant is never shown: it can neither read the hosts'
// names nor make up a record. A seal opens only in the context that it was made in.
import { createCipheriv, createDecipheriv, createHmac } from 'node:crypto';
import type { Stored } from '../../../informers/cache/store.ts';

const CIPHER = 'aes-256-gcm';
const [IV, TAG] = [12, 16];

type Context = readonly (string | undefined)[];

const derive = (vm: Stored, context: Context, purpose: string): Buffer =>
  createHmac('sha256', vm.uid)
    .update(JSON.stringify([purpose, ...context]))
    .digest();

/** The same value in the same context gives the same text, so that it is not written again. */
export function seal(value: object, vm: Stored, context: Context): string {
  const plain = JSON.stringify(value);
  const iv = derive(vm, context, `iv ${plain}`).subarray(0, IV);
  const cipher = createCipheriv(CIPHER, derive(vm, context, 'key'), iv);
  return Buffer.concat([iv, cipher.update(plain), cipher.final(), cipher.getAuthTag()]).toString('base64url');
}

/** Nothing unless we sealed it, for this VM and in this context. */
export function unseal(sealed: string, vm: Stored, context: Context): unknown {
  const bytes = Buffer.from(sealed, 'base64url');
  try {
    const key = derive(vm, context, 'key');
    const decipher = createDecipheriv(CIPHER, key, bytes.subarray(0, IV), { authTagLength: TAG });
    decipher.setAuthTag(bytes.subarray(-TAG));
    return JSON.parse(Buffer.concat([decipher.update(bytes.subarray(IV, -TAG)), decipher.final()]).toString());
  } catch {
    return undefined;
  }
}
