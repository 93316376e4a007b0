import type { Api, ApiRequest } from '../../informers/api/api.ts';
import { ApiError } from '../../informers/api/errors.ts';
import type { LogFields } from '../../informers/log.ts';
import type { Meter, Metric } from '../telemetry/meter.ts';
import { EventRecorder, type RecorderOptions } from './events.ts';
import type { ObjectEvent } from './outcome.ts';
import type { Recorder } from './recorder.ts';

// The one place that knows a dry run from a real one. Controllers write and report in the same way for both.

/** Something that a reconcile has done, as it is told and counted. */
export interface Report {
  log?: [message: string, fields: LogFields];
  normal?: ObjectEvent;
  warning?: ObjectEvent;
  count?: Metric<'counter'>;
  /** Bookkeeping that holds only if the write was really made. */
  remember?: () => void;
}

export interface Effects {
  /** What to send requests through. */
  through(api: Pick<Api, 'name' | 'request'>): Pick<Api, 'request'>;
  recorder: Recorder;
  report(report: Report): void;
}

type EffectsOptions = Omit<RecorderOptions, 'metrics'> & { meter: Meter };

export function realEffects(options: EffectsOptions): Effects {
  const { log, meter } = options;
  const recorder = new EventRecorder({ ...options, metrics: meter.queue('events') });
  return {
    through: (api) => api,
    recorder,
    report({ log: line, normal, warning, count, remember }) {
      remember?.();
      if (line) log.info(...line);
      if (normal) recorder.normal(normal.subject, normal);
      if (warning) recorder.warning(warning.subject, warning);
      if (count) meter.count(count);
    },
  };
}

/** Writes are logged in place of being made, warnings are logged without an Event, and nothing counts as done. */
export function dryEffects(options: EffectsOptions): Effects {
  const { log } = options;
  return {
    recorder: realEffects({ ...options, client: undefined }).recorder,
    report: () => undefined,
    through(api) {
      // The read that follows a deletion finds nothing, so that the steps after it are shown too.
      const deleted = new Set<string>();
      return {
        request<T>(request: ApiRequest): Promise<T> {
          const { method, path, body } = request;
          if (method === 'GET') {
            const name = decodeURIComponent(path.slice(path.lastIndexOf('/') + 1));
            return deleted.delete(path)
              ? Promise.reject(new ApiError(404, { details: { name } }))
              : api.request(request);
          }
          if (method === 'DELETE') deleted.add(path);
          log.info('Dry run: not writing', { api: api.name, method, path, body: JSON.stringify(body) });
          return Promise.resolve(undefined as T);
        },
      };
    },
  };
}
