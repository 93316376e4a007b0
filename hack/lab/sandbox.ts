import { spawn } from 'node:child_process';
import { mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Process, type SpawnOptions } from './process.ts';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
// Its input ends when this process does, so it cleans up even after kill -9. Each line lists the live process groups.
const REAPER =
  'while read -r line; do live=$line; done; for id in $live; do kill -9 "-$id"; done; sleep 1; rm -rf "$0"';

const open = new Set<Sandbox>();
let signalled = false;

function onExit(): void {
  for (const sandbox of open) sandbox.abandon();
}

function onSignal(signal: NodeJS.Signals): void {
  signalled = true;
  // Whatever was under way now fails for want of its servers, which is not worth a stack trace.
  process.on('uncaughtException', () => undefined);
  void closeSandboxes().then(() => process.exit(128 + constants.signals[signal]));
}

export const interrupted = (): boolean => signalled;

export async function closeSandboxes(): Promise<void> {
  await Promise.allSettled([...open].map((sandbox) => sandbox.close()));
}

/** A temporary directory and the processes that use it. Both are gone when it closes or when this process ends. */
export class Sandbox {
  readonly dir: string;
  private readonly processes = new Set<Process>();
  private readonly reaper;
  private closing: Promise<void> | undefined;

  constructor(parent = tmpdir()) {
    if (!process.listeners('exit').includes(onExit)) {
      process.on('exit', onExit);
      for (const signal of SIGNALS) process.on(signal, onSignal);
    }
    this.dir = mkdtempSync(join(parent, 'kubevirt-ccm-'));
    open.add(this);
    this.reaper = spawn('/bin/sh', ['-c', REAPER, this.dir], { detached: true, stdio: ['pipe', 'ignore', 'ignore'] });
    this.reaper.unref();
    this.reaper.stdin.on('error', () => undefined);
  }

  /** Writes a file atomically and returns its path. */
  write(name: string, content: string | Uint8Array): string {
    const path = join(this.dir, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(`${path}.draft`, content, { mode: 0o600 });
    renameSync(`${path}.draft`, path);
    return path;
  }

  /** Starts a process that inherits PATH and nothing else, so that no proxy or kubeconfig of the user's applies. */
  spawn(command: string, args: string[], options: SpawnOptions = {}): Process {
    if (this.closing) throw new Error('The lab has stopped');
    const env = { PATH: process.env.PATH, HOME: this.dir, TMPDIR: this.dir, ...options.env };
    const child = new Process(command, args, { cwd: this.dir, ...options, env });
    const report = (): boolean => this.reaper.stdin.write([...this.processes].map((p) => p.child.pid).join(' ') + '\n');
    this.processes.add(child);
    report();
    void child.exited.then(() => this.processes.delete(child) && report());
    return child;
  }

  close(): Promise<void> {
    this.closing ??= Promise.all([...this.processes].map((child) => child.kill())).then(() => this.abandon());
    return this.closing;
  }

  /** `close` for when nothing can be awaited. */
  abandon(): void {
    for (const child of this.processes) void child.kill();
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 10 });
    this.reaper.kill('SIGKILL');
    open.delete(this);
  }
}
