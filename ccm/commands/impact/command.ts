import type { Question } from '../../scheduling/impact/impact.ts';
import type { CommandContext } from '../context.ts';
import type { CommandOutput } from '../output.ts';
import { assess } from './assess.ts';
import { EXIT_STATUSES, impactLines } from './print.ts';

/** What draining a host, or losing a zone, would do to the tenant. */
export async function impact(context: CommandContext, question: Question): Promise<CommandOutput> {
  const judged = await assess(context, question);
  const status = EXIT_STATUSES[judged.verdict];
  return { lines: impactLines(judged, question), json: judged, failed: status !== 0, status };
}
