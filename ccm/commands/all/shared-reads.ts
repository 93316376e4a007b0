import type { Api, ApiRequest } from '../../../informers/api/api.ts';
import { onAbort } from '../../../informers/clock.ts';
import { overriding } from '../../../informers/api/overriding.ts';

/** What every tenant's visit asks of the infra cluster as a whole. */
const COMMON = /^\/(version|apis\/[^/]+\/[^/]+|api\/v1\/(nodes(\/[^/]+)?|pods|persistentvolumes))(\?|$)/;
const REVIEW = /^\/apis\/authorization\.k8s\.io\//;

/** The namespace whose tenants can share the answer, empty for all tenants; nothing if it is not to be shared. */
function scopeOf({ method, path }: ApiRequest): string | undefined {
  if (method !== 'GET') return REVIEW.test(path) ? '' : undefined;
  return COMMON.test(path) ? '' : /\/namespaces\/([^/]+)\//.exec(path)?.[1];
}

/** Lets hundreds of visits to tenants read each thing on the infra cluster once. They must not change what they get. */
export class SharedReads {
  readonly api: Api;
  private readonly scopes = new Map<string, Map<string, Promise<unknown>>>();

  /** A request runs under `signal`, since others may wait for it when its first caller has given up. */
  constructor(api: Api, signal: AbortSignal) {
    this.api = overriding(api, {
      request: <T>(request: ApiRequest): Promise<T> => {
        const scope = scopeOf(request);
        if (scope === undefined) return api.request<T>(request);
        const answer = this.once(scope, request, () => api.request({ ...request, signal })) as Promise<T>;
        return new Promise((resolve, reject) => {
          const release = onAbort(request.signal, () => reject(request.signal.reason as Error));
          answer.then(resolve, reject).finally(release);
        });
      },
    });
  }

  /** Call it when a namespace's last tenant is done. */
  forget(namespace: string): void {
    this.scopes.delete(namespace);
  }

  private once(scope: string, { path, accept, body }: ApiRequest, send: () => Promise<unknown>): Promise<unknown> {
    const answers = this.scopes.get(scope) ?? new Map<string, Promise<unknown>>();
    const key = JSON.stringify([path, accept, body]);
    const answer = answers.get(key) ?? send();
    this.scopes.set(scope, answers.set(key, answer));
    // A failure is for those who waited; the next tenant tries again.
    answer.catch(() => answers.get(key) === answer && answers.delete(key));
    return answer;
  }
}
