import type { V1Pod } from '@kubernetes/client-node';
import { createPatch } from 'rfc6902';
import { fields, isFields, list, text, type Fields } from '../../providers/untrusted.ts';

// AdmissionReview in and out.

export interface Webhooks {
  /** A new Pod, as it is to be stored. */
  pods(pod: V1Pod, namespace: string): V1Pod;
  /** Resolves with the reason to wait, or with nothing to admit it. */
  evictions(eviction: { namespace: string; name: string; dryRun: boolean }): Promise<string | undefined>;
}

export class MalformedReview extends Error {}

function requestIn(body: string): Fields {
  let review: Fields;
  try {
    review = fields(JSON.parse(body));
  } catch {
    throw new MalformedReview('the body is not JSON');
  }
  if (review.apiVersion !== 'admission.k8s.io/v1' || review.kind !== 'AdmissionReview') {
    throw new MalformedReview('the body is not an AdmissionReview of admission.k8s.io/v1');
  }
  const request = fields(review.request);
  const missing = ['uid', 'namespace'].find((key) => !text(request[key])) ?? (!isFields(request.object) && 'object');
  if (missing) throw new MalformedReview(`the review has no request.${missing}`);
  return request;
}

function mutated({ object, namespace }: Fields, webhooks: Webhooks): object {
  const patch = createPatch(object, webhooks.pods(object as V1Pod, text(namespace)));
  if (patch.length === 0) return { allowed: true };
  return { allowed: true, patchType: 'JSONPatch', patch: Buffer.from(JSON.stringify(patch)).toString('base64') };
}

async function evicted({ object, namespace, name, dryRun }: Fields, webhooks: Webhooks): Promise<object> {
  // `kubectl drain --dry-run=server` says so only in the Eviction.
  const isDry = dryRun === true || list(fields(fields(object).deleteOptions).dryRun).length > 0;
  const message = await webhooks.evictions({ namespace: text(namespace), name: text(name), dryRun: isDry });
  // On 429 alone do kubectl and its like ask again.
  return message === undefined
    ? { allowed: true }
    : { allowed: false, status: { code: 429, reason: 'TooManyRequests', message } };
}

export async function answerReview(webhook: keyof Webhooks, body: string, webhooks: Webhooks): Promise<string> {
  const request = requestIn(body);
  const expected = webhook === 'pods' ? 'Pod' : 'Eviction';
  if (fields(request.kind).kind !== expected || request.operation !== 'CREATE') {
    throw new MalformedReview(`this path takes only the creation of a ${expected}`);
  }
  const answer = webhook === 'pods' ? mutated(request, webhooks) : await evicted(request, webhooks);
  return JSON.stringify({
    apiVersion: 'admission.k8s.io/v1',
    kind: 'AdmissionReview',
    response: { uid: request.uid, ...answer },
  });
}
