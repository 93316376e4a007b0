import type { Layout } from '../layout.ts';
import { inOrder } from '../wording.ts';
import { harmsOf, verdictOf, type Harm, type Trouble, type Verdict } from './harm.ts';
import { boundTo, replicasInWords, whollyOn, type LastReplicas } from './loss.ts';
import type { Scene } from './scene.ts';

export interface ZoneImpact {
  name: string;
  verdict: Verdict;
  nodes: string[];
  harms: Harm[];
}

function adviceFor({ pods, othersUnready }: LastReplicas, rest: Layout): string {
  if (!pods.some(({ rules }) => rest.hasNodeForAll([], rules.tolerations))) return 'add workers in another zone';
  if (othersUnready) return 'get a replica in another zone Ready';
  return pods.length > 1 ? 'spread it by zone' : 'run a second replica, and spread them by zone';
}

/** What losing a zone would take down. */
export function zoneImpact(name: string, scene: Scene): ZoneImpact {
  const nodes = new Set([...scene.zones].flatMap(([node, zone]) => (zone === name ? [node] : [])));
  const bound = boundTo(nodes, scene, `Nodes in zone ${name}`, {
    volume: 'keep a replica or a backup in another zone',
    pod: 'let it run in another zone too',
  });
  const rest = scene.layout.lasting.with(new Map([...nodes].map((node) => [node, undefined])));
  const down = whollyOn(nodes, scene.workloads).flatMap((last) =>
    last.pods.map(({ workload: subject, name: pod, node }): Trouble => {
      const advice = adviceFor(last, rest);
      return { kind: 'goes down', subject, pod, nodes: [node], why: `${replicasInWords(last)} there`, advice };
    }),
  );
  const harms = harmsOf([...bound, ...down], () => '');
  return { name, verdict: verdictOf(harms), nodes: [...nodes].sort(inOrder), harms };
}
