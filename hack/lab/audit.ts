import { closeSync, fstatSync, openSync, readSync } from 'node:fs';

export interface AuditedRequest {
  verb: string;
  /** With any subresource, as in `nodes/status`. Empty for paths such as /version. */
  resource: string;
  namespace?: string;
  name?: string;
  uri: string;
  status: number;
  userAgent: string;
}

interface AuditEvent {
  stage: string;
  verb: string;
  requestURI: string;
  userAgent: string;
  user: { username?: string };
  objectRef?: { resource: string; subresource?: string; namespace?: string; name?: string };
  responseStatus?: { code: number };
}

export const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [{ level: 'None', userGroups: ['system:masters'] }, { level: 'Metadata' }],
};

/** An API server's own record of the requests of everyone but the admin. */
export class AuditLog {
  private readonly byUser = new Map<string | undefined, AuditedRequest[]>();
  private readonly endedWatches = new Map<string | undefined, number>();
  private offset = 0;

  constructor(readonly path: string) {}

  requests(username: string): AuditedRequest[] {
    for (const line of this.newLines()) {
      const { stage, verb, requestURI, userAgent, user, objectRef, responseStatus } = JSON.parse(line) as AuditEvent;
      if (verb === 'watch' && stage === 'ResponseComplete')
        this.endedWatches.set(user.username, (this.endedWatches.get(user.username) ?? 0) + 1);
      // A watch is logged twice, and counts from its start.
      if (stage !== (verb === 'watch' ? 'ResponseStarted' : 'ResponseComplete')) continue;
      const { namespace, name } = objectRef ?? {};
      const resource = [objectRef?.resource, objectRef?.subresource].filter(Boolean).join('/');
      const requests = this.byUser.get(user.username) ?? [];
      requests.push({ verb, resource, namespace, name, uri: requestURI, status: responseStatus?.code ?? 0, userAgent });
      this.byUser.set(user.username, requests);
    }
    return [...(this.byUser.get(username) ?? [])];
  }

  openWatches(username: string): number {
    const started = this.requests(username).filter(({ verb }) => verb === 'watch').length;
    return started - (this.endedWatches.get(username) ?? 0);
  }

  private newLines(): string[] {
    const file = openSync(this.path, 'r');
    const buffer = Buffer.alloc(fstatSync(file).size - this.offset);
    readSync(file, buffer, { position: this.offset });
    closeSync(file);
    const end = buffer.lastIndexOf('\n') + 1;
    this.offset += end;
    return buffer.toString('utf8', 0, end).split('\n').slice(0, -1);
  }
}
