import { spawn, type ChildProcess } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { until, type Patience } from './wait.ts';

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

export interface Outcome extends Exit {
  stdout: string;
  stderr: string;
}

export interface SpawnOptions {
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  uid?: number;
  gid?: number;
}

const KEPT_CHARACTERS = 32 << 20;

/** A child process, in a process group of its own so that a terminal's Ctrl-C reaches the lab first. */
export class Process {
  stdout = '';
  stderr = '';
  exit: Exit | undefined;
  readonly exited: Promise<Exit>;
  readonly child: ChildProcess;
  private readonly name: string;

  constructor(command: string, args: string[], options: SpawnOptions = {}) {
    this.name = basename(command);
    this.child = spawn(command, args, { ...options, detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
    for (const stream of ['stdout', 'stderr'] as const) {
      this.child[stream]?.setEncoding('utf8').on('data', (text: string) => {
        if (this[stream].length > KEPT_CHARACTERS) this[stream] = this[stream].slice(KEPT_CHARACTERS / 2);
        this[stream] += text;
      });
    }
    this.child.on('error', (error) => (this.stderr += error.message));
    this.exited = new Promise((resolve) => {
      this.child.on('close', (code, signal) => resolve((this.exit = { code, signal })));
    });
  }

  get running(): boolean {
    return this.exit === undefined;
  }

  signal(signal: NodeJS.Signals): void {
    this.child.kill(signal);
  }

  /** kill -9, with any children of its own. */
  kill(): Promise<Exit> {
    try {
      if (this.running && this.child.pid !== undefined) process.kill(-this.child.pid, 'SIGKILL');
    } catch {
      // It has ended, and Node.js has not told us yet.
    }
    return this.exited;
  }

  /** SIGTERM, and kill -9 if that is not enough. */
  async stop(grace = 15_000): Promise<Exit> {
    this.signal('SIGTERM');
    const timer = setTimeout(() => void this.kill(), grace);
    return this.exited.finally(() => clearTimeout(timer));
  }

  async outcome(): Promise<Outcome> {
    return { ...(await this.exited), stdout: this.stdout, stderr: this.stderr };
  }

  /** Its standard output, or an error if it fails. */
  async output(): Promise<string> {
    if ((await this.exited).code !== 0) throw this.failure();
    return this.stdout;
  }

  /** Like `until`, but gives up as soon as the process has ended. */
  until<T>(check: () => T | Promise<T>, patience?: Patience): Promise<NonNullable<Exclude<T, false>>> {
    return until(async () => {
      const ended = !this.running;
      const result = await check();
      if (ended && !result) throw this.failure();
      return result;
    }, patience) as Promise<NonNullable<Exclude<T, false>>>;
  }

  /** Resident and peak memory in MiB. Linux only. */
  memory(): { resident: number; peak: number } {
    const status = readFileSync(`/proc/${String(this.child.pid)}/status`, 'utf8');
    const read = (key: string): number => Number(new RegExp(`${key}:\\s*(\\d+)`).exec(status)?.[1]) / 1024;
    return { resident: read('VmRSS'), peak: read('VmHWM') };
  }

  private failure(): Error {
    const tail = (this.stderr || this.stdout).trimEnd().split('\n').slice(-15).join('\n');
    return new Error(`${this.name} ended with ${String(this.exit?.signal ?? this.exit?.code)}:\n${tail}`);
  }
}
