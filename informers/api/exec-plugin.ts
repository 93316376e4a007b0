import { existsSync } from 'node:fs';
import { delimiter, dirname, isAbsolute, join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { parse } from 'yaml';
import type { Clock } from '../clock.ts';
import { decodeText } from '../text.ts';
import { messageOf } from './errors.ts';
import type { Identity } from './kubeconfig.ts';
import { runProgram, type Program } from './run-program.ts';

export interface PluginCall extends Program {
  installHint?: string;
}

export interface PluginAnswer {
  token?: string;
  cert?: string;
  key?: string;
  /** A wall time. */
  expires?: number;
}

/** Early enough that no request is sent with credentials that have just expired. */
const RENEW_AHEAD = 10_000;
/** For a plugin whose answers are about to expire when they arrive, as when its clock is behind. */
const SHORTEST_USE = 5000;

/** How to run a user's `exec`. `server` and `ca` are those in use. */
export function pluginCall({ cluster, user }: Identity, server: string, ca: string | undefined): PluginCall {
  const exec = user.section('exec');
  const command = exec.text('command');
  if (!command) throw exec.fault('has no command');
  const clusterInfo = (): object => ({
    server,
    'tls-server-name': cluster.text('tls-server-name'),
    'insecure-skip-tls-verify': cluster.flag('insecure-skip-tls-verify') || undefined,
    'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
    'proxy-url': cluster.text('proxy-url'),
    'disable-compression': cluster.flag('disable-compression') || undefined,
    config: cluster.named('extensions', 'client.authentication.k8s.io/exec')?.raw('extension') ?? null,
  });
  const spec = { cluster: exec.flag('provideClusterInfo') ? clusterInfo() : undefined, interactive: false };
  const env: NodeJS.ProcessEnv = {};
  for (const entry of exec.sections('env')) env[entry.text('name') ?? ''] = entry.text('value') ?? '';
  env.KUBERNETES_EXEC_INFO = JSON.stringify({ kind: 'ExecCredential', apiVersion: exec.text('apiVersion'), spec });
  const args = exec.texts('args');
  // Node.js would refuse it with a message that quotes the value.
  if ([command, ...args, ...Object.entries(env).flat()].join().includes('\0')) throw exec.fault('has a NUL character');
  return {
    command: command.includes('/') ? resolve(dirname(exec.origin), command) : command,
    args,
    env,
    installHint: exec.text('installHint'),
  };
}

/** kubectl looks on its own PATH, where Node.js would look only on the one that the plugin is given. */
function located({ command, env }: PluginCall, { PATH = '' }: NodeJS.ProcessEnv): string {
  if (env.PATH === undefined || isAbsolute(command)) return command;
  const paths = PATH.split(delimiter).map((folder) => join(folder, command));
  return paths.find((path) => isAbsolute(path) && existsSync(path)) ?? command;
}

/** Like kubectl, it takes JSON or YAML. The parser's own messages would quote the text. */
function statusIn(output: Buffer): Record<string, unknown> | undefined {
  let answer: unknown;
  try {
    answer = parse(decodeText(output), { logLevel: 'error', uniqueKeys: false });
  } catch {
    answer = undefined;
  }
  if (typeof answer !== 'object' || !answer) throw new Error('printed something other than an ExecCredential');
  return (answer as { status?: Record<string, unknown> }).status;
}

function answerFrom(output: Buffer): PluginAnswer {
  const status = statusIn(output);
  const [token, cert, key, expiry] = ['token', 'clientCertificateData', 'clientKeyData', 'expirationTimestamp']
    .map((field) => status?.[field])
    .map((value) => (typeof value === 'string' && value ? value : undefined));
  if (!cert !== !key) throw new Error('gave only one of a certificate and a key');
  if (!token && !cert) throw new Error('gave neither a token nor a certificate');
  const expires = Date.parse(expiry ?? '');
  return { token, cert, key, expires: Number.isNaN(expires) ? undefined : expires };
}

/** Runs an exec plugin, never two at once. An answer is used until it expires or is rejected. */
export class ExecPlugin {
  private last?: { call: PluginCall; answer: PluginAnswer; at: number };
  private turn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly env: NodeJS.ProcessEnv,
    private readonly clock: Clock,
  ) {}

  answer(call: PluginCall, signal: AbortSignal): Promise<PluginAnswer> {
    const answer = this.turn.then(() => this.kept(call) ?? this.run(call, signal));
    this.turn = answer.catch(() => undefined);
    return answer;
  }

  forget(): void {
    this.last = undefined;
  }

  private kept(call: PluginCall): PluginAnswer | undefined {
    const { last, clock } = this;
    if (!last || !isDeepStrictEqual(call, last.call)) return undefined;
    const [{ expires }, age] = [last.answer, clock.now() - last.at];
    const good = expires === undefined || clock.wall() < expires - RENEW_AHEAD || age < SHORTEST_USE;
    return good ? last.answer : undefined;
  }

  private async run(call: PluginCall, signal: AbortSignal): Promise<PluginAnswer> {
    try {
      const program = { ...call, command: located(call, this.env), env: { ...this.env, ...call.env } };
      const answer = answerFrom(await runProgram(program, this.clock, signal));
      this.last = { call, answer, at: this.clock.now() };
      return answer;
    } catch (error) {
      const missing = ((error as Error).cause as NodeJS.ErrnoException | undefined)?.code === 'ENOENT';
      // What it printed is left out: it may hold a credential.
      const advice = missing
        ? (call.installHint?.trim() ?? 'install it where this program runs')
        : 'run it by hand to see why';
      throw new Error(`the exec plugin "${call.command}" ${messageOf(error)}; ${advice}`, { cause: error });
    }
  }
}
