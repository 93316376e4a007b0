import { Bucket } from '../../informers/api/bucket.ts';
import type { Clock } from '../../informers/clock.ts';
import type { Log, LogFields } from '../../informers/log.ts';

const LINES = { qps: 20, burst: 5000 };

/** The process's log, with the Cluster named in each line. Past its share, a tenant's lines are counted and left out. */
export function tenantLog(log: Log, cluster: string, clock: Clock): Log {
  const bucket = new Bucket(LINES, clock);
  let leftOut = 0;
  const at = (level: keyof Log) => (message: string, fields?: LogFields) => {
    if (bucket.waitFor(1) > 0) {
      leftOut++;
      return;
    }
    bucket.take(1);
    log[level](message, { cluster, ...fields, linesLeftOut: leftOut || undefined });
    leftOut = 0;
  };
  return {
    debug: (message, fields) => log.debug(message, { cluster, ...fields }),
    info: at('info'),
    warn: at('warn'),
    error: at('error'),
  };
}
