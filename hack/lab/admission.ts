import { randomUUID } from 'node:crypto';
import { connect, createServer } from 'node:net';
import { dirname } from 'node:path';
import type { Controller } from './controller.ts';
import type { Lab } from './lab.ts';
import { listen, LOOPBACK } from './ports.ts';
import { until } from './wait.ts';

/** Our two webhooks on the infra cluster. In place of a Service, each connection goes to the next replica that runs. */
export class Admission {
  readonly token = randomUUID();
  readonly folder: string;
  private readonly name = `kubevirt-ccm-${randomUUID()}`;
  private replicas: { controller: Controller; port: number }[] = [];
  private connections = 0;
  private readonly service = createServer((caller) => {
    this.replicas = this.replicas.filter(({ controller }) => controller.running);
    const port = this.replicas[this.connections++ % this.replicas.length]?.port;
    if (port === undefined) {
      caller.destroy();
      return;
    }
    const replica = connect(port, LOOPBACK).setNoDelay();
    for (const [from, to] of [
      [caller.setNoDelay(), replica],
      [replica, caller],
    ] as const) {
      from.on('error', () => to.destroy()).pipe(to);
    }
  }).unref();

  constructor(private readonly lab: Lab) {
    const { cert, key } = lab.infra.serving;
    const write = (file: string, content: string): string => lab.sandbox.write(`${this.name}/${file}`, content);
    write('tls.crt', cert);
    write('tls.key', key);
    this.folder = dirname(write('token', this.token));
  }

  /** For each replica. */
  get args(): string[] {
    return [`--admission-bind-address=${LOOPBACK}:0`, `--admission-cert-dir=${this.folder}`];
  }

  /** Sends it reviews once it is ready. */
  async add(controller: Controller): Promise<void> {
    await controller.synced();
    this.replicas.push({ controller, port: await controller.port('admission') });
  }

  /** As when its Pod is deleted: it gets no new connection, and keeps those that it has. */
  remove(controller: Controller): void {
    this.replicas = this.replicas.filter((each) => each.controller !== controller);
  }

  /** Resolves once the API server consults them. Add a replica first. */
  async start(): Promise<this> {
    const { api, ca } = this.lab.infra;
    const base = `https://${LOOPBACK}:${await listen(this.service)}/${this.token}`;
    const webhook = (path: string, resource: string, more: object): object => ({
      name: `${path}.ccm.kubevirt.io`,
      clientConfig: { url: `${base}/${path}`, caBundle: btoa(ca) },
      rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: [resource], operations: ['CREATE'] }],
      admissionReviewVersions: ['v1'],
      sideEffects: 'NoneOnDryRun',
      ...more,
    });
    const objectSelector = { matchLabels: { 'kubevirt.io': 'virt-launcher' } };
    const matchConditions = [{ name: 'launcher', expression: 'request.name.startsWith("virt-launcher-")' }];
    const webhooks = [
      webhook('pods', 'pods', { failurePolicy: 'Ignore', objectSelector }),
      webhook('evictions', 'pods/eviction', { failurePolicy: 'Fail', matchConditions }),
    ];
    await api.request('POST', api.mutatingWebhooks.path, { metadata: { name: this.name }, webhooks });
    const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: 'virt-launcher-probe' } };
    const path = `${api.pods('default').path}/${eviction.metadata.name}/eviction?dryRun=All`;
    await until(() => api.request('POST', path, eviction).then(Boolean, () => this.connections > 0), {
      what: 'the webhooks',
    });
    return this;
  }

  async stop(): Promise<void> {
    await this.lab.infra.api.mutatingWebhooks.delete(this.name);
    this.service.close();
  }
}
