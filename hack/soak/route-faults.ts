import type { Match } from '../lab/http-relay.ts';
import type { Dice } from './dice.ts';
import type { Route } from './route.ts';

export interface RouteFault {
  /** Completes "the way from a replica to a server ...". */
  what: string;
  begin(route: Route, dice: Dice): unknown;
  /** What ends it, besides the healing of the relay. */
  end?(route: Route): unknown;
}

const SINGLE_REQUESTS: Match[] = [
  { method: 'GET', watch: false },
  { watch: true },
  { method: 'PATCH' },
  { method: 'POST' },
  { method: 'PUT' },
];

const answers = (status: number): RouteFault => ({
  what: `answers ${status}`,
  begin({ relay }) {
    relay.fail({}, { status, retryAfter: status === 429 ? 1 : undefined });
    relay.cut();
  },
});

export const STALL: RouteFault = {
  what: 'holds dead watches open',
  begin: ({ relay }) => relay.stallWatches(),
  end: ({ relay }) => relay.cut(),
};

/** While one of these lasts, no cache follows the server. */
export const BLINDING: RouteFault[] = [
  { what: 'is refused', begin: ({ relay }) => relay.refuse() },
  // Connections that went silent stay so: they are the controller's to replace.
  { what: 'goes silent', begin: ({ relay }) => relay.silence() },
  ...[401, 403, 429, 500, 503].map(answers),
];

export const EXPIRY: RouteFault = {
  what: 'finds its token expired',
  begin: (route) => route.expireToken(),
  end: (route) => route.renewToken(),
};

export const ROUTE_FAULTS: RouteFault[] = [
  ...BLINDING,
  STALL,
  EXPIRY,
  { what: 'is cut', begin: ({ relay }) => relay.cut() },
  { what: 'is slow', begin: ({ relay }) => relay.delay(300) },
  { what: 'holds writes', begin: ({ relay }) => relay.hold(({ method }) => method !== 'GET') },
  { what: 'cuts a watch line in half', begin: ({ relay }) => relay.cutWatchLine() },
  {
    what: 'throttles single requests',
    begin({ relay }, dice) {
      for (const match of SINGLE_REQUESTS) relay.fail(match, { status: 429, retryAfter: 1 + dice.below(5), times: 1 });
    },
  },
];
