import { spawn } from 'node:child_process';
import { onAbort, type Clock } from '../clock.ts';

export interface Program {
  command: string;
  args: string[];
  env: NodeJS.ProcessEnv;
}

const DEADLINE = 60_000;
const LONGEST_OUTPUT = 1 << 20;

/**
 * Resolves with what a program printed. At the deadline and on abort it is killed with its children, and the promise
 * settles only once it has gone. A fault's message has no subject, and nothing that the program printed.
 */
export function runProgram({ command, args, env }: Program, clock: Clock, signal: AbortSignal): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    // A process group of its own, so that one signal reaches whatever it has started.
    const child = spawn(command, args, { env, detached: true, stdio: ['ignore', 'pipe', 'ignore'] });
    child.on('error', (error: NodeJS.ErrnoException) => {
      const what = error.code === 'ENOENT' ? 'was not found' : `cannot be run (${String(error.code)})`;
      reject(new Error(what, { cause: error }));
    });
    const { pid, stdout } = child;
    if (pid === undefined) return;

    let fault: string | undefined;
    const kill = (): void => {
      // A child that has left the group may hold the pipe open for ever.
      stdout.destroy();
      try {
        process.kill(-pid, 'SIGKILL');
      } catch {
        // All of them have ended already.
      }
    };
    const stop = (why: string): void => {
      fault ??= why;
      kill();
    };
    const cancel = clock.after(DEADLINE, () => stop(`gave no answer in ${DEADLINE / 1000} s`));
    const release = onAbort(signal, () => stop('was stopped'));
    process.on('exit', kill);

    const chunks: Buffer[] = [];
    let length = 0;
    stdout.on('data', (chunk: Buffer) => {
      chunks.push(chunk);
      if ((length += chunk.length) > LONGEST_OUTPUT) stop('printed more than 1 MiB');
    });
    child.on('exit', (status, killedBy) => {
      if (status !== 0) stop(`failed with ${killedBy ?? `status ${String(status)}`}`);
    });
    child.on('close', () => {
      cancel();
      release();
      process.off('exit', kill);
      if (fault) reject(new Error(fault));
      else resolve(Buffer.concat(chunks));
    });
  });
}
