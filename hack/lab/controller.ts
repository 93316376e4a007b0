import { get, type IncomingMessage } from 'node:http';
import { text as readText } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import manifest from '../../package.json' with { type: 'json' };
import { LOOPBACK } from './ports.ts';
import type { Exit, Process } from './process.ts';
import type { Sandbox } from './sandbox.ts';
import type { Patience } from './wait.ts';

export const BIN = fileURLToPath(
  new URL(`../../${manifest.bin['kubevirt-cloud-controller-manager']}`, import.meta.url),
);

export interface LogLine {
  level?: string;
  msg: string;
  [field: string]: unknown;
}

/** A string is the whole message; a pattern is tried on the whole line. */
export type LogMatch = string | RegExp | ((line: LogLine) => boolean);

export interface Sample {
  name: string;
  labels: Record<string, string>;
  value: number;
}

/** One scrape. */
export class Metrics {
  readonly samples: Sample[];

  constructor(readonly text: string) {
    this.samples = [...text.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)].map(([, name = '', labels = '', value]) => ({
      name,
      labels: Object.fromEntries(
        [...labels.matchAll(/(\w+)="((?:\\.|[^"\\])*)"/g)].map(([, k = '', v = '']) => [k, v]),
      ),
      value: Number(value),
    }));
  }

  /** The sum of the samples that have these labels, or undefined if there are none. */
  value(name: string, labels: Record<string, string> = {}): number | undefined {
    const wanted = Object.entries(labels);
    const found = this.samples.filter((s) => s.name === name && wanted.every(([k, v]) => s.labels[k] === v));
    return found.length > 0 ? found.reduce((sum, { value }) => sum + value, 0) : undefined;
  }
}

function parseLine(line: string): LogLine {
  try {
    return { msg: '', ...(JSON.parse(line) as object) };
  } catch {
    return { msg: line };
  }
}

/** The built executable, with JSON logs and its metrics on a free loopback port. Later arguments override those. */
export class Controller {
  readonly process: Process;

  constructor(sandbox: Sandbox, args: string[], env?: NodeJS.ProcessEnv) {
    const defaults = ['--logging-format=json', `--metrics-bind-address=${LOOPBACK}:0`];
    this.process = sandbox.spawn(BIN, [...defaults, '--secure-port=0', `--bind-address=${LOOPBACK}`, ...args], { env });
  }

  get running(): boolean {
    return this.process.running;
  }

  logs(match: LogMatch = () => true): LogLine[] {
    const lines = this.process.stderr.split('\n').slice(0, -1);
    if (match instanceof RegExp) return lines.filter((line) => match.test(line)).map(parseLine);
    return lines.map(parseLine).filter((line) => (typeof match === 'string' ? line.msg === match : match(line)));
  }

  /** Waits until `count` lines match, past ones included, and gives that line. */
  waitForLog(match: LogMatch, { count = 1, ...patience }: Patience & { count?: number } = {}): Promise<LogLine> {
    return this.process.until(() => this.logs(match)[count - 1], { what: `the log ${String(match)}`, ...patience });
  }

  async synced(): Promise<void> {
    await this.waitForLog('Caches synced');
  }

  get isLeader(): boolean {
    return this.running && this.logs('Leading').length > this.logs('Stopped leading').length;
  }

  async leading(patience?: Patience): Promise<void> {
    await this.process.until(() => this.isLeader, { what: 'the controller to lead', ...patience });
  }

  async port(server: 'metrics' | 'secure' | 'grpc' | 'admission' = 'metrics'): Promise<number> {
    return Number((await this.waitForLog((line) => line.msg === 'Listening' && line.server === server)).port);
  }

  /** A request to the metrics port, such as /readyz. */
  async get(path: string): Promise<{ status: number; body: string }> {
    const port = await this.port();
    // A new connection each time: a kept one can be closed for idleness just as it is used again.
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      get({ host: LOOPBACK, port, path, agent: false }, resolve).on('error', reject);
    });
    return { status: response.statusCode ?? 0, body: await readText(response) };
  }

  async metrics(): Promise<Metrics> {
    return new Metrics((await this.get('/metrics')).body);
  }

  async metric(name: string, labels?: Record<string, string>): Promise<number | undefined> {
    return (await this.metrics()).value(name, labels);
  }

  signal(signal: NodeJS.Signals): void {
    this.process.signal(signal);
  }

  /** SIGTERM. */
  stop(): Promise<Exit> {
    return this.process.stop();
  }

  /** kill -9. */
  kill(): Promise<Exit> {
    return this.process.kill();
  }
}
