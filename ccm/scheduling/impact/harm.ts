import { groupBy } from '../groups.ts';
import type { Pod, Workload } from '../pod.ts';
import type { Volume } from '../volume.ts';
import { inOrder } from '../wording.ts';
import type { Workloads } from '../workloads.ts';

/** Worst first. */
const HARM_KINDS = [
  'volume lost',
  'volume stranded',
  'Pod stranded',
  'goes down',
  'blocks the drain',
  'spread lost',
] as const;

/** One Pod's, volume's or VM's trouble in one of the things that may happen. */
export interface Trouble {
  kind: (typeof HARM_KINDS)[number];
  subject: Workload;
  pod?: string;
  claim?: string;
  /** Whose VMs cause it. */
  nodes: readonly string[];
  why: string;
  /** Whether no Node would be left for it. */
  homeless?: boolean;
  /** It takes a VM leaving a zone that it prefers. */
  unlikely?: boolean;
  /** Absent where that depends on where else the VMs could go. */
  advice?: string;
}

/** A trouble, or in words what could not be judged. */
export type Finding = Trouble | string;

export const about = ({ workload, name, node }: Pod): Pick<Trouble, 'subject' | 'pod' | 'nodes'> => ({
  subject: workload,
  pod: name,
  nodes: [node],
});

/** All of one workload's trouble of one kind. */
export interface Harm {
  harm: Trouble['kind'];
  kind: string;
  namespace: string | null;
  name: string;
  likely: boolean;
  pods: string[];
  claims: string[];
  nodes: string[];
  why: string;
  advice: string;
}

/** `unlikely`: only to VMs that will likely stay in their zone. */
export type Verdict = 'none' | 'unlikely' | 'unknown' | 'possible';
const VERDICTS: readonly Verdict[] = ['possible', 'unknown', 'unlikely', 'none'];

export const worstOf = (verdicts: readonly Verdict[]): Verdict =>
  VERDICTS.find((verdict) => verdicts.includes(verdict)) ?? 'none';
export const verdictOf = (harms: readonly Harm[]): Verdict =>
  worstOf(harms.map(({ likely }) => (likely ? 'possible' : 'unlikely')));
export const byVerdict = (a: { verdict: Verdict }, b: { verdict: Verdict }): number =>
  VERDICTS.indexOf(a.verdict) - VERDICTS.indexOf(b.verdict);

const distinct = (names: readonly (string | undefined)[]): string[] =>
  [...new Set(names)].filter((name) => name !== undefined).sort(inOrder);

const rank = ({ unlikely, kind, homeless }: Trouble): number =>
  (unlikely ? 100 : 0) + HARM_KINDS.indexOf(kind) * 2 + (homeless ? 0 : 1);
const idOf = ({ subject: { kind, namespace, name } }: Trouble): string => `${namespace}/${name}/${kind}`;

/** By workload, worst first. Each is explained by its worst case. */
export function harmsOf(troubles: readonly Trouble[], advise: (worst: Trouble, nodes: string[]) => string): Harm[] {
  const sorted = troubles.toSorted((a, b) => rank(a) - rank(b));
  const groups = [...groupBy(sorted, (trouble) => `${trouble.kind} ${idOf(trouble)}`).values()];
  return groups
    .flatMap((all) => (all[0] ? [{ worst: all[0], all }] : []))
    .sort((a, b) => rank(a.worst) - rank(b.worst) || inOrder(idOf(a.worst), idOf(b.worst)))
    .map(({ worst, all }) => {
      const nodes = distinct(all.flatMap((trouble) => trouble.nodes));
      return {
        harm: worst.kind,
        ...worst.subject,
        namespace: worst.subject.namespace || null,
        likely: !worst.unlikely,
        pods: distinct(all.map(({ pod }) => pod)),
        claims: distinct(all.map(({ claim }) => claim)),
        nodes,
        why: worst.why,
        advice: worst.advice ?? advise(worst, nodes),
      };
    });
}

/** Whose volume it is: each workload that uses it, or else its claim's. */
export function ownersOf(volume: Volume, workloads: Workloads): { subject: Workload; pod?: string; claim: string }[] {
  const { namespace, name: claim } = volume.claim;
  const users = workloads.usersOf(volume).map(({ workload, name }) => ({ subject: workload, pod: name, claim }));
  return users.length > 0 ? users : [{ subject: { kind: 'PersistentVolumeClaim', namespace, name: claim }, claim }];
}
