import { randomUUID } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import type { Cluster } from './cluster.ts';
import type { KubernetesObject } from './objects.ts';
import { listen, LOOPBACK } from './ports.ts';
import { until } from './wait.ts';

export interface Admission {
  uid: string;
  name: string;
  namespace: string;
  operation: string;
  object: KubernetesObject | null;
  oldObject: KubernetesObject | null;
  userInfo: { username: string };
  resource: { resource: string };
  dryRun: boolean;
}

/** Words alone have the status 400. */
export type Refusal = string | { code: number; message: string };

export interface WebhookSpec {
  /** Shown in its refusals. */
  name?: string;
  /** The core group by default. */
  group?: string;
  /** As in `nodes` or `nodes/status`. */
  resources: string[];
  operations: ('CREATE' | 'UPDATE' | 'DELETE')[];
  /** Gives a reason to refuse, or nothing to allow. The API server waits 30 s for it, the most that it can. */
  decide: (request: Admission) => Promise<Refusal | undefined>;
}

/** A validating admission webhook on loopback, which a real API server calls. */
export class Webhook {
  private readonly name = `lab-${randomUUID()}`;
  private readonly server;
  private inForce = false;

  constructor(
    private readonly cluster: Cluster,
    private readonly spec: WebhookSpec,
  ) {
    // Node.js would close an idle connection after five seconds, just as kubectl drain asks again.
    this.server = createServer({ ...cluster.serving, keepAliveTimeout: 0 }, (request, response) => {
      this.review(request).then(
        (review) => response.setHeader('content-type', 'application/json').end(JSON.stringify(review)),
        () => response.destroy(),
      );
    }).unref();
  }

  /** Resolves once the API server consults it. */
  async start(): Promise<this> {
    const { api, ca } = this.cluster;
    const { name = 'webhook.lab.invalid', group = '', resources, operations } = this.spec;
    const core = { apiGroups: [''], apiVersions: ['v1'] };
    const webhook = {
      name,
      clientConfig: { url: `https://${LOOPBACK}:${await listen(this.server)}`, caBundle: btoa(ca) },
      rules: [
        { ...core, apiGroups: [group], resources, operations },
        { ...core, resources: ['podtemplates'], operations: ['CREATE'] },
      ],
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      timeoutSeconds: 30,
    };
    await api.validatingWebhooks.create({ metadata: { name: this.name }, webhooks: [webhook] });
    await this.probeUntil(true);
    return this;
  }

  /** Resolves once the API server no longer consults it. */
  async stop(): Promise<void> {
    await this.cluster.api.validatingWebhooks.delete(this.name);
    await this.probeUntil(false);
    this.server.close().closeAllConnections();
  }

  /** A server takes a moment to follow its configuration. A dry run on a kind that no test uses shows when it has. */
  private async probeUntil(inForce: boolean): Promise<void> {
    const template = { spec: { containers: [{ name: 'app', image: 'app.invalid/app' }] } };
    const path = '/api/v1/namespaces/default/podtemplates?dryRun=All';
    const probe = async (): Promise<boolean> => {
      this.inForce = false;
      await this.cluster.api.request('POST', path, { metadata: { name: this.name }, template });
      return this.inForce === inForce;
    };
    await until(probe, { what: 'the API server to follow its webhooks' });
  }

  private async review(incoming: IncomingMessage): Promise<object> {
    const { request } = (await json(incoming)) as { request: Admission };
    const probed = request.resource.resource === 'podtemplates';
    if (request.name === this.name) this.inForce = true;
    const refusal = probed ? undefined : await this.spec.decide(request);
    const status = typeof refusal === 'string' ? { message: refusal } : refusal;
    const response = { uid: request.uid, allowed: status === undefined, status };
    return { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response };
  }
}
