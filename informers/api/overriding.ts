import type { Api } from './api.ts';

/** The same server, reached through other methods. */
export function overriding(api: Api, methods: Partial<Pick<Api, 'available' | 'request' | 'watch'>>): Api {
  return {
    name: api.name,
    get server() {
      return api.server;
    },
    get fault() {
      return api.fault;
    },
    serverTime: () => api.serverTime(),
    available: () => api.available(),
    request: (request) => api.request(request),
    watch: (watch) => api.watch(watch),
    ...methods,
  };
}
