import { ZONE } from '../lab/hosts.ts';
import type { Lab } from '../lab/lab.ts';
import type { V1Node } from '../lab/objects.ts';
import type { Simulator } from '../lab/simulator.ts';
import { until } from '../lab/wait.ts';
import type { Watch } from '../lab/watch.ts';
import type { Narrator } from './narrator.ts';

export interface Cast {
  lab: Lab;
  sim: Simulator;
  narrator: Narrator;
  nodes: Watch<V1Node>;
  startController: () => unknown;
  /** Runs a command such as `impact` with the controller's flags, and gives what it prints. */
  command: (...args: string[]) => Promise<string>;
}

export type Outcome = (what: string) => Promise<number>;

export const zoneOf = (node: V1Node | undefined): string | undefined => node?.metadata?.labels?.[ZONE];
export const usable = (node: V1Node | undefined, zone: string): boolean =>
  zoneOf(node) === zone && !node?.spec?.taints?.length && !node?.spec?.unschedulable;
export const when =
  ({ nodes }: Cast, name: string, check: (node: V1Node | undefined) => unknown): Outcome =>
  (what) =>
    nodes.until(() => check(nodes.items.get(name)), { what });

/** For an outcome that no watch of ours shows. */
export const once =
  (check: () => Promise<unknown>): Outcome =>
  (what) =>
    until(check, { what }).then(() => performance.now());
