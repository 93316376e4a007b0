import { closeSandboxes, interrupted } from './sandbox.ts';

/** Runs a script's work, and turns a failure into a message and an exit status. Exiting takes the lab down. */
export async function runCommand(work: () => Promise<void>): Promise<never> {
  try {
    await work();
  } catch (error) {
    if (!interrupted()) console.error(`\n${error instanceof Error ? error.message : String(error)}`);
    process.exitCode = 1;
  }
  await closeSandboxes();
  // Pipes are written asynchronously on some systems.
  await new Promise((resolve) => process.stdout.write('', resolve));
  process.exit();
}
