// Stand-ins for many tenants' API servers, each on a port of its own. Its one argument is a file with a `Plan`.
// It prints the ports as JSON, and then a line for each tenant once that is served, and for each request that is
// not routine. SIGUSR2 makes the first one flood.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createSecureServer } from 'node:http2';
import { createServer, type AddressInfo } from 'node:net';
import type { KeyPair } from '../../lab/authority.ts';
import { hasTaint, readiness, UNINITIALIZED } from '../../lab/guests.ts';
import { ZONE } from '../../lab/hosts.ts';
import { LOOPBACK } from '../../lab/ports.ts';
import { StandIn, type Item } from './stand-in.ts';

export interface Plan extends KeyPair {
  ca: string;
  tenants: number;
  nodes: string[];
}

/** A kubelet's default, while nothing changes. */
const STATUS_INTERVAL = 300_000;
const PODS_EACH = 100;
const APPS = 10;
const TIED = 3;
/** 5,000 changes a second. */
const FLOOD = { changes: 50, every: 10 };

/** They are most of a real Node's weight. */
const IMAGES = Array.from({ length: 25 }, (_, i) => ({
  names: [`images.invalid/app-${i}@sha256:${'0'.repeat(64)}`, `images.invalid/app-${i}:v1.0.0`],
  sizeBytes: 100_000_000,
}));

function waitingNode(name: string): Item {
  const capacity = { cpu: '4', memory: '8Gi', pods: '110' };
  const labels = { 'kubernetes.io/hostname': name, 'kubernetes.io/os': 'linux', 'kubernetes.io/arch': 'amd64' };
  return {
    metadata: { name, labels, creationTimestamp: new Date() },
    spec: { taints: [{ key: UNINITIALIZED, value: 'true', effect: 'NoSchedule' }] },
    status: {
      capacity,
      allocatable: capacity,
      addresses: [{ type: 'Hostname', address: name }],
      nodeInfo: { bootID: randomUUID(), systemUUID: randomUUID() },
      conditions: [readiness(true)],
      images: IMAGES,
    },
  };
}

/** Of one of ten Deployments. One Pod in ten has a volume, which any Node can mount. */
function runningPod(index: number, nodeName: string | undefined): Item {
  const app = `app-${index % APPS}`;
  const owner = { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: `${app}-5d9c7b6f4`, uid: app, controller: true };
  const env = Array.from({ length: 20 }, (_, i) => ({ name: `SETTING_${i}`, value: `${app}-value-${i}` }));
  const tolerations = ['not-ready', 'unreachable'].map((state) => ({
    key: `node.kubernetes.io/${state}`,
    operator: 'Exists',
    effect: 'NoExecute',
    tolerationSeconds: 300,
  }));
  const volumes = index < APPS ? [{ name: 'data', persistentVolumeClaim: { claimName: app } }] : [];
  const labels = { app, 'pod-template-hash': '5d9c7b6f4' };
  return {
    metadata: { name: `${owner.name}-${index}`, namespace: 'default', labels, ownerReferences: [owner] },
    spec: { nodeName, containers: [{ name: 'app', image: IMAGES[0]?.names[0], env }], tolerations, volumes },
    status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] },
  };
}

function addWorkloads(tenant: StandIn, nodes: string[]): void {
  for (const name of ['default', 'kube-system', 'kube-public', 'kube-node-lease'])
    tenant.store('namespaces', { metadata: { name, labels: { 'kubernetes.io/metadata.name': name } } });
  for (let i = 0; i < PODS_EACH; i++) tenant.store('pods', runningPod(i, nodes[Math.floor(i / APPS) % nodes.length]));
  for (let i = 0; i < APPS; i++) {
    const metadata = { name: `app-${i}`, namespace: 'default' };
    const claimRef = { ...metadata, uid: randomUUID() };
    tenant.store('persistentvolumes', {
      metadata: { name: `pv-${i}` },
      spec: { claimRef },
      status: { phase: 'Bound' },
    });
    const spec = { maxUnavailable: 1, selector: { matchLabels: { app: metadata.name } } };
    const status = { disruptionsAllowed: 1, currentHealthy: 10, desiredHealthy: 9, expectedPods: 10 };
    tenant.store('poddisruptionbudgets', { metadata, spec, status });
  }
}

/** Ties some Nodes. The nth worker's host is in the nth zone. */
function addDatabases(tenant: StandIn, nodes: string[]): void {
  for (const [i, nodeName] of nodes.slice(0, TIED).entries()) {
    const [name, namespace] = [`db-${i}`, 'default'];
    const nodeSelectorTerms = [{ matchExpressions: [{ key: ZONE, operator: 'In', values: [`zone-${i}`] }] }];
    tenant.store('persistentvolumes', {
      metadata: { name },
      spec: { claimRef: { name, namespace, uid: randomUUID() }, nodeAffinity: { required: { nodeSelectorTerms } } },
      status: { phase: 'Bound' },
    });
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: name } }];
    tenant.store('pods', { metadata: { name, namespace }, spec: { nodeName, volumes }, status: { phase: 'Running' } });
  }
}

function newTenant(nodes: string[]): StandIn {
  let served = false;
  const tenant: StandIn = new StandIn(() => {
    if (served || tenant.objects('leases').size === 0) return;
    served = [...tenant.objects('nodes').values()].every((node) => !hasTaint(node, UNINITIALIZED));
    if (served) console.log('served');
  });
  for (const name of nodes) tenant.store('nodes', waitingNode(name));
  for (const name of ['kubernetes', 'kube-dns']) {
    const spec = { type: 'ClusterIP', ports: [{ port: 443, protocol: 'TCP' }] };
    tenant.store('services', { metadata: { name, namespace: 'default' }, spec });
  }
  addWorkloads(tenant, nodes);
  addDatabases(tenant, nodes);
  return tenant;
}

function change(tenant: StandIn | undefined, name: string | undefined, how: (node: Item) => Partial<Item>): void {
  const node = tenant?.objects('nodes').get(name ?? '');
  if (node) tenant?.store('nodes', { ...node, ...how(node) });
}

const { ca, cert, key, nodes, tenants: count } = JSON.parse(readFileSync(process.argv[2] ?? '', 'utf8')) as Plan;
const byPort = new Map<number | undefined, StandIn>();
const server = createSecureServer({ ca, cert, key, requestCert: true }, (request, response) => {
  const tenant = byPort.get(request.socket.localPort);
  if (!/watch=|limit=1\b|\/leases/.test(request.url)) console.log('asked');
  tenant?.handle(request, response).catch(() => response.stream.destroy());
});
while (byPort.size < count) {
  const listener = createServer({ noDelay: true }, (socket) => server.emit('connection', socket));
  await once(listener.listen(0, LOOPBACK), 'listening');
  byPort.set((listener.address() as AddressInfo).port, newTenant(nodes));
}
const tenants = [...byPort.values()];

let reports = 0;
setInterval(
  () => {
    const name = nodes[Math.floor(++reports / count) % nodes.length];
    change(tenants[reports % count], name, ({ status }) => ({
      status: { ...(status as object), conditions: [readiness(true)] },
    }));
  },
  STATUS_INTERVAL / (count * nodes.length),
);

process.once('SIGUSR2', () => {
  let changes = 0;
  setInterval(() => {
    for (let i = 0; i < FLOOD.changes; i++) {
      change(tenants[0], nodes[++changes % nodes.length], ({ metadata }) => ({
        metadata: { ...metadata, labels: { ...(metadata.labels as object), flood: String(changes) } },
      }));
    }
  }, FLOOD.every);
});

console.log(JSON.stringify([...byPort.keys()]));
