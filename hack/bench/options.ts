import { accessSync, constants } from 'node:fs';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { SCENARIOS } from './scenarios.ts';

export interface Options {
  scenarios: string[];
  /** Another controller's program, and its flags. */
  peer?: string[];
  node?: string;
  rounds?: number;
  tenants: number;
  rollTenants: number;
  json: boolean;
}

const ALL = [...Object.keys(SCENARIOS), 'placement', 'failover', 'hostile', 'fleet', 'roll'];
/** Each takes minutes, or needs more than the lab's two API servers. */
const ON_REQUEST = ['zones', 'scale', 'placement', 'failover', 'hostile', 'roll'];
/** The Go controller at its fastest: its defaults are one worker each, and 20 requests a second. */
const PEER_FLAGS = '--kube-api-qps=1000 --kube-api-burst=2000 --concurrent-node-syncs=32 --concurrent-service-syncs=32';

export const USAGE = `Usage: npm run bench -- [options]
  --only <scenario>,...  of ${ALL.join(', ')}
                         (default: all but ${ON_REQUEST.join(', ')})
  --rounds <n>           for each contender, except in failover, fleet and roll (default: 3, or 1 for a long scenario)
  --tenants <n>          in the largest fleet (default: 500)
  --roll-tenants <n>     real ones, under the hosts that are rolled (default: 6)
  --peer <program>       another controller to measure
  --peer-flags=<flags>   default: ${PEER_FLAGS}
  --node <program>       the Node.js for the controller and the floor (default: 24, as in the image)
  --json                 prints every sample`;

function count(flag: string, text: string, least: number): number {
  if (/^\d+$/.test(text) && Number(text) >= least) return Number(text);
  throw new Error(`${flag} must be a whole number from ${least}, not "${text}"`);
}

function program(path: string): string {
  const found = resolve(process.env.INIT_CWD ?? '.', path);
  accessSync(found, constants.X_OK);
  return found;
}

/** Nothing, for --help. */
export function readOptions(): Options | undefined {
  const { values } = parseArgs({
    options: {
      only: { type: 'string', multiple: true },
      rounds: { type: 'string' },
      tenants: { type: 'string', default: '500' },
      'roll-tenants': { type: 'string', default: '6' },
      peer: { type: 'string' },
      'peer-flags': { type: 'string', default: PEER_FLAGS },
      node: { type: 'string' },
      json: { type: 'boolean', default: false },
      help: { type: 'boolean' },
    },
  });
  if (values.help) return undefined;
  const only = values.only?.flatMap((list) => list.split(','));
  const unknown = only?.find((name) => !ALL.includes(name));
  if (unknown !== undefined) throw new Error(`There is no scenario "${unknown}".\n\n${USAGE}`);
  return {
    scenarios: ALL.filter((name) => only?.includes(name) ?? !ON_REQUEST.includes(name)),
    peer: values.peer ? [program(values.peer), ...values['peer-flags'].split(' ').filter(Boolean)] : undefined,
    node: values.node && program(values.node),
    rounds: values.rounds === undefined ? undefined : count('--rounds', values.rounds, 1),
    tenants: count('--tenants', values.tenants, 2),
    rollTenants: count('--roll-tenants', values['roll-tenants'], 1),
    json: values.json,
  };
}
