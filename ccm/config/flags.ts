import { isNamespace, isObjectName, keyMatcher } from '../../providers/names.ts';
import { UPSTREAM_LEASE } from '../runtime/lease.ts';
import * as type from './values.ts';
import { commaList } from './values.ts';

export interface Flag<T> {
  type: type.Value<T>;
  help: string;
  default?: string;
  fleetDefault?: string;
  short?: string;
}

const { name, namespace } = type;
const workers = type.integer(1, 1000);

/** Every flag that does something, under the heading that the help shows it with. */
export const FLAG_GROUPS = {
  'Clusters:': {
    'cloud-provider': { type: type.oneOf('kubevirt'), help: 'the only provider' },
    'cloud-config': { type: type.path, help: 'the cloud config, YAML or JSON; run needs it' },
    'cluster-name': {
      type: type.labelValue,
      help: 'the cluster.x-k8s.io/cluster-name of this tenant; if given, VMIs of other clusters are never matched (default: kubernetes)',
    },
    kubeconfig: {
      type: type.path,
      help: "the tenant's kubeconfig (default: in-cluster; status, doctor, impact, repair and cleanup try $KUBECONFIG first)",
    },
    context: { type: name, help: "the context in the tenant's kubeconfig" },
    master: { type: type.url, help: "replaces the tenant API server's address" },
    'infra-kubeconfig': { type: type.path, help: 'replaces `kubeconfig` of the cloud config' },
    'infra-context': { type: name, help: 'the context in the infra kubeconfig' },
    namespace: { type: namespace, short: 'n', help: 'replaces `namespace` of the cloud config' },
    'all-tenants': {
      type: type.bool,
      short: 'A',
      default: 'false',
      help: 'status, doctor and impact: one line for each labelled Cluster; needs only the infra kubeconfig',
    },
    'fleet-config': {
      type: type.path,
      help: "the fleet's profiles, YAML or JSON; fleet needs it (default for the others: the installed fleet's)",
    },
    'cluster-selector': { type: type.selector, help: 'only the Clusters whose labels fit this selector' },
  },
  'Controllers:': {
    controllers: { type: type.commaList(name), default: '*', help: 'which to run: *, name and -name' },
    'dry-run': { type: type.bool, default: 'false', help: 'plan as the leader would, log each write and make none' },
    'concurrent-node-syncs': { type: workers, default: '32', help: 'Nodes worked on at once' },
    'concurrent-service-syncs': { type: workers, default: '8', help: 'Services worked on at once' },
    'kube-api-qps': {
      type: type.decimal,
      help: "limits each controller's requests per second to the tenant (default: no limit)",
    },
    'kube-api-burst': { type: type.integer(0, 1e9), default: '30', help: 'requests allowed at once under that limit' },
    'infra-api-qps': {
      type: type.decimal,
      default: '20',
      help: "limits the requests per second that one tenant's Services, and likewise its Nodes, cause on the infra cluster; 0 is no limit",
    },
    'infra-api-burst': {
      type: type.integer(0, 1e9),
      default: '500',
      help: 'requests allowed at once under that limit',
    },
  },
  'Leadership:': {
    'leader-elect': { type: type.bool, default: 'true', help: 'work only while holding the Lease' },
    'leader-elect-lease-duration': {
      type: type.duration,
      default: '15s',
      fleetDefault: '30s',
      help: 'how long others wait for a silent leader',
    },
    'leader-elect-renew-deadline': {
      type: type.duration,
      default: '10s',
      fleetDefault: '20s',
      help: 'how long a leader goes on without a renewal',
    },
    'leader-elect-retry-period': {
      type: type.duration,
      default: '2s',
      fleetDefault: '5s',
      help: 'the time between renewals',
    },
    'leader-elect-resource-lock': { type: type.oneOf('leases'), help: 'the only kind of lock' },
    'leader-elect-resource-name': {
      type: type.textThat('the name of an object', isObjectName),
      default: UPSTREAM_LEASE.name,
      help: "the Lease's name",
    },
    'leader-elect-resource-namespace': {
      type: namespace,
      default: UPSTREAM_LEASE.namespace,
      help: "the Lease's namespace in the tenant",
    },
    'standby-init-delay': {
      type: type.duration,
      default: '2s',
      help: 'a standby initialises a Node that has waited this long; 0 turns that off',
    },
  },
  'Serving:': {
    'metrics-bind-address': {
      type: type.address,
      default: 'off',
      help: 'plain HTTP /metrics, /healthz, /livez and /readyz',
    },
    'grpc-health-bind-address': { type: type.address, default: 'off', help: 'grpc.health.v1' },
    'admission-bind-address': {
      type: type.address,
      default: 'off',
      help: 'the webhooks that place VMs and hold drains, over HTTPS',
    },
    'admission-cert-dir': { type: type.path, help: 'their tls.crt, tls.key and token' },
    'admission-secret': {
      type: type
        .scalar('NAMESPACE/NAME', (text) => {
          const [namespace = '', name = '', ...more] = text.split('/');
          return isNamespace(namespace) && isObjectName(name) && more.length === 0 ? { namespace, name } : undefined;
        })
        .describe('namespace/name'),
      help: 'the Secret behind that folder, so that a change is seen at once',
    },
    'admission-configuration': {
      type: type.textThat('the name of an object', isObjectName),
      help: 'their MutatingWebhookConfiguration, which says which certificate is trusted during a change',
    },
    'secure-port': {
      type: type.integer(0, 65_535),
      default: '10258',
      help: 'the same over HTTPS, with /metrics authorised; 0 is off',
    },
    'bind-address': { type: type.ip, default: '0.0.0.0', help: "the secure port's address" },
    'tls-cert-file': { type: type.path, help: 'its certificate (default: self-signed)' },
    'tls-private-key-file': { type: type.path, help: "that certificate's key" },
    'tls-min-version': {
      type: type.oneOf('VersionTLS10', 'VersionTLS11', 'VersionTLS12', 'VersionTLS13'),
      default: 'VersionTLS12',
      help: 'the oldest TLS served',
    },
    'tls-cipher-suites': { type: type.commaList(type.cipherSuite), help: "for TLS 1.2, by Go's names" },
    'authentication-kubeconfig': { type: type.path, help: 'where TokenReviews go (default: in-cluster)' },
    'authorization-kubeconfig': { type: type.path, help: 'where SubjectAccessReviews go (default: in-cluster)' },
    'authorization-always-allow-paths': {
      type: type.commaList(name.transform((text) => text.replace(/^\/?/, '/'))),
      help: 'paths open to all, as health always is',
    },
  },
  'Of single commands:': {
    host: { type: commaList(name), help: 'impact: the hosts that are to be drained together; may be repeated' },
    zone: { type: name.describe('zone'), help: 'impact: the zone that might be lost' },
    check: {
      type: type.bool,
      default: 'false',
      help: 'status: exit with 2 if a tenant is Degraded, or else with 1 if one is Unknown',
    },
    'require-running': {
      type: type.bool,
      default: 'false',
      help: 'doctor: also fail unless this controller is renewing the Lease',
    },
    yes: { type: type.bool, default: 'false', help: 'cleanup: remove what is listed; repair: make the migrations' },
    services: {
      type: type.bool,
      default: 'false',
      help: 'cleanup: also the infra Services, and the finalizers in the tenant',
    },
  },
  'Output:': {
    'logging-format': { type: type.oneOf('text', 'json'), default: 'text', help: 'of the log, on standard error' },
    v: { type: type.integer(0, 1000), short: 'v', default: '0', help: '4 or more adds debug lines' },
    output: {
      type: type.oneOf('table', 'json'),
      short: 'o',
      default: 'table',
      help: 'of status, doctor, impact, repair and cleanup',
    },
    timeout: {
      type: type.duration,
      default: '10s',
      help: 'how long those wait for the API servers',
    },
  },
} satisfies Record<string, Record<string, Flag<unknown>>>;

type Groups = typeof FLAG_GROUPS;
type Table = Groups['Clusters:'] &
  Groups['Controllers:'] &
  Groups['Leadership:'] &
  Groups['Serving:'] &
  Groups['Of single commands:'] &
  Groups['Output:'];
type ValueOf<F> = F extends Flag<infer T> ? (F extends { default: string } ? T : T | undefined) : never;

export type Flags = { [Name in keyof Table]: ValueOf<Table[Name]> };

export const FLAGS = new Map<string, Flag<unknown>>(
  Object.values(FLAG_GROUPS).flatMap((group) => Object.entries<Flag<unknown>>(group)),
);

/** The Go controller's flags that mean nothing here and need no value. */
export const IGNORED_SWITCHES = [
  'allocate-node-cidrs',
  'allow-untagged-cloud',
  'authentication-skip-lookup',
  'authentication-tolerate-lookup-failure',
  'configure-cloud-routes',
  'contention-profiling',
  'disable-http2-serving',
  'enable-leader-migration',
  'log-json-split-stream',
  'log-text-split-stream',
  'permit-address-sharing',
  'permit-port-sharing',
  'profiling',
  'use-service-account-credentials',
  'webhook-disable-http2-serving',
];

/** Those that take a value. */
export const IGNORED_OPTIONS = [
  'cert-dir',
  'cidr-allocator-type',
  'client-ca-file',
  'cluster-cidr',
  'concurrent-node-status-updates',
  'controller-start-interval',
  'external-cloud-volume-plugin',
  'feature-gates',
  'http2-max-streams-per-connection',
  'kube-api-content-type',
  'leader-migration-config',
  'min-resync-period',
  'node-monitor-period',
  'node-status-update-frequency',
  'node-sync-period',
  'route-reconciliation-period',
  'tls-curve-preferences',
  'tls-sni-cert-key',
  'vmodule',
  'webhooks',
  'authentication-*',
  'authorization-*',
  'log-*',
  'requestheader-*',
  'webhook-*',
];

export const isIgnored = keyMatcher([...IGNORED_SWITCHES, ...IGNORED_OPTIONS]);
