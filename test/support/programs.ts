import { Programs, type Program } from '../../hack/lab/programs.ts';

export const programs = new Programs();

/** The path of an optional program. Without it the test or suite is skipped, saying why; in CI it fails. */
export async function need(context: Mocha.Context, program: Program): Promise<string> {
  const timeout = context.timeout();
  context.timeout(0);
  const path = await programs.optional(program);
  context.timeout(timeout);
  return path ?? context.skip();
}
