import type { Question } from '../../controllers/zones/impact/impact.ts';
import type { Look } from '../look.ts';
import type { Report } from '../report.ts';
import { assess } from './assess.ts';
import { EXIT_STATUSES, impactLines } from './print.ts';

/** What draining a host, or losing a zone, would do to the tenant. */
export async function impact(look: Look, question: Question): Promise<Report> {
  const judged = await assess(look, question);
  const status = EXIT_STATUSES[judged.verdict];
  return { lines: impactLines(judged, question), json: judged, failed: status !== 0, status };
}
