import { createHash } from 'node:crypto';
import type { V1SubjectAccessReview, V1TokenReview, V1UserInfo } from '@kubernetes/client-node';
import type { Api } from '../../informers/api/api.ts';
import type { Clock } from '../../informers/clock.ts';
import { messageOf } from '../../informers/api/errors.ts';
import type { Log } from '../../informers/log.ts';
import { pathOf, type Resource } from '../../informers/api/resource.ts';
import { keyMatcher } from '../../providers/names.ts';
import type { Answer, Guard } from './http.ts';

export interface DelegatedAuthOptions {
  /** Each is called when first needed, and gives nothing if there is no server to ask. */
  authenticator: () => Api | undefined;
  authorizer: () => Api | undefined;
  alwaysAllow: readonly string[];
  clock: Clock;
  log: Log;
  signal: AbortSignal;
}

const TOKEN_REVIEWS = { group: 'authentication.k8s.io', version: 'v1', plural: 'tokenreviews' };
const ACCESS_REVIEWS = { group: 'authorization.k8s.io', version: 'v1', plural: 'subjectaccessreviews' };
export const REVIEW_PERMISSIONS = [TOKEN_REVIEWS, ACCESS_REVIEWS].map((reviews) => ({ ...reviews, verbs: ['create'] }));

const VERDICT_LIFETIME = 10_000;
/** Also the most reviews that callers can cause in that time. */
const REMEMBERED = 256;
const ANONYMOUS: V1UserInfo = { username: 'system:anonymous', groups: ['system:unauthenticated'] };

/** Lets a request through if an API server knows its bearer token and allows that user to `get` the path. */
export function delegatedAuth(options: DelegatedAuthOptions): Guard {
  const { clock, log, signal } = options;
  const isOpen = keyMatcher(options.alwaysAllow);
  const verdicts = new Map<string, { at: number; refusal: Promise<Answer | undefined> }>();
  const ask = <T>(api: Api | undefined, reviews: Resource, spec: object): Promise<T> | undefined =>
    api?.request<T>({ method: 'POST', path: pathOf(reviews), body: { spec }, signal });

  const review = async (token: string | undefined, path: string): Promise<Answer | undefined> => {
    let user = ANONYMOUS;
    if (token) {
      const known = await ask<V1TokenReview>(options.authenticator(), TOKEN_REVIEWS, { token });
      if (!known?.status?.authenticated || !known.status.user) return { code: 401, text: 'Unauthorized' };
      user = known.status.user;
    }
    const { username, uid, groups, extra } = user;
    const spec = { user: username, uid, groups, extra, nonResourceAttributes: { path, verb: 'get' } };
    const access = await ask<V1SubjectAccessReview>(options.authorizer(), ACCESS_REVIEWS, spec);
    return access?.status?.allowed ? undefined : { code: 403, text: 'Forbidden' };
  };

  return async (request, path) => {
    if (isOpen(path)) return undefined;
    const token = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? '')?.[1];
    const key = createHash('sha256')
      .update(`${path} ${token ?? ''}`)
      .digest('base64');
    for (const [old, { at }] of verdicts) if (clock.now() - at >= VERDICT_LIFETIME) verdicts.delete(old);
    const known = verdicts.get(key);
    if (known) return known.refusal;
    if (verdicts.size >= REMEMBERED) return { code: 429, text: 'Too many requests' };
    const refusal = review(token, path).catch((error: unknown): Answer => {
      log.warn('Cannot review a request to the secure port', { cause: messageOf(error) });
      return { code: 503, text: 'The request could not be reviewed' };
    });
    verdicts.set(key, { at: clock.now(), refusal });
    return refusal;
  };
}
