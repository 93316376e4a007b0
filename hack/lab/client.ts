import { connect, type ClientHttp2Session, type ClientHttp2Stream, type OutgoingHttpHeaders } from 'node:http2';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

interface Table {
  columnDefinitions: { name: string; priority: number }[];
  rows: { cells: (string | number | null)[]; object: { metadata: { namespace: string } } }[];
}

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** For `catch`: turns the given statuses into undefined. */
export const ignoring =
  (...statuses: number[]) =>
  (error: unknown): undefined => {
    if (!(error instanceof ApiError && statuses.includes(error.status))) throw error;
  };

/** One kept-alive HTTP/2 connection to an API server. It shares no code with the product, so it can judge it. */
export class Client {
  private session: ClientHttp2Session | undefined;
  closed = false;

  constructor(
    readonly url: string,
    private readonly ca: string,
    private readonly token?: string,
  ) {}

  open(headers: OutgoingHttpHeaders): ClientHttp2Stream {
    if (this.closed) throw new Error('The lab has stopped');
    if (!this.session || this.session.closed || this.session.destroyed) {
      const session = connect(this.url, {
        ca: this.ca,
        maxSessionMemory: 1000,
        settings: { initialWindowSize: 4 << 20 },
      });
      // Each stream reports the error too.
      session
        .on('error', () => undefined)
        .on('connect', () => session.destroyed || session.setLocalWindowSize(64 << 20));
      this.session = session;
    }
    const credentials = this.token && { authorization: `Bearer ${this.token}`, 'user-agent': 'lab' };
    return this.session.request({ ...credentials, ...headers }, { endStream: false });
  }

  /** Waits out the 429 with which a server that is otherwise ready refuses reads until a watch cache is filled. */
  async request<T>(method: string, path: string, body?: unknown, type = 'application/json'): Promise<T> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.send<T>(method, path, body, type);
      } catch (error) {
        if (attempt === 300 || !String(error).includes('storage is (re)initializing')) throw error;
      }
      await sleep(100);
    }
  }

  private send<T>(method: string, path: string, body: unknown, type: string): Promise<T> {
    return new Promise((resolve, reject) => {
      const stream = this.open({ ':method': method, ':path': path, 'content-type': type });
      let status = 0;
      let json = false;
      let text = '';
      stream.setEncoding('utf8').setTimeout(60_000, () => stream.destroy(new Error(`${method} ${path} timed out`)));
      stream.on('response', (headers) => {
        status = headers[':status'] ?? 0;
        json = headers['content-type'] === 'application/json';
      });
      stream.on('data', (chunk: string) => (text += chunk)).on('error', reject);
      stream.on('close', () => {
        try {
          if (status < 200 || status > 299) throw new ApiError(status, `${method} ${path}: ${status} ${text}`);
          resolve((json ? JSON.parse(text) : text) as T);
        } catch (error) {
          reject(error instanceof Error ? error : new Error(String(error)));
        }
      });
      stream.end(body === undefined ? undefined : JSON.stringify(body));
    });
  }

  /** The cells that `kubectl get` prints, under their header. */
  async table(path: string): Promise<string[][]> {
    const stream = this.open({ ':path': path, accept: 'application/json;as=Table;g=meta.k8s.io;v=v1' }).end();
    const { columnDefinitions, rows } = (await json(stream)) as Table;
    const shown = columnDefinitions.flatMap(({ priority }, index) => (priority ? [] : index));
    return [
      ['NAMESPACE', ...shown.map((index) => columnDefinitions[index]?.name.toUpperCase() ?? '')],
      ...rows.map(({ cells, object }) => [
        object.metadata.namespace,
        ...shown.map((index) => String(cells[index] ?? '')),
      ]),
    ];
  }

  /** Drops the connection; the next request makes a new one. */
  disconnect(): void {
    this.session?.destroy();
  }

  close(): void {
    this.closed = true;
    this.disconnect();
  }
}
