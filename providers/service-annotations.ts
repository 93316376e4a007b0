// What the annotations of the common load balancers do.
import { RANGES_ANNOTATION } from './service-spec.ts';

const BETA = 'service.beta.kubernetes.io/';
const OPENSTACK = 'loadbalancer.openstack.org/';
const HETZNER = 'load-balancer.hetzner.cloud/';
const each = (prefix: string, ...names: string[]): string[] => names.map((name) => prefix + name);

/** These tune a load balancer, and change neither who can reach it nor what it holds. */
export const HARMLESS_ANNOTATIONS: readonly string[] = [
  ...each(BETA, 'aws-load-balancer-proxy-protocol', 'azure-load-balancer-tcp-idle-timeout'),
  ...each(`${BETA}aws-load-balancer-healthcheck-`, 'interval', 'timeout', 'healthy-threshold', 'unhealthy-threshold'),
  ...each(OPENSTACK, 'proxy-protocol', 'x-forwarded-for', 'lb-method'),
  ...each(`${OPENSTACK}timeout-`, 'client-data', 'member-data', 'member-connect'),
  ...each(HETZNER, 'uses-proxyprotocol', 'algorithm-type'),
  ...each(`${HETZNER}health-check-`, 'interval', 'timeout', 'retries'),
  'service.cilium.io/lb-algorithm',
];

/** The starts of keys that a load balancer reads as one. */
const ALIASES = [
  ['metallb.io/', 'metallb.universe.tf/'],
  ['lbipam.cilium.io/', 'io.cilium/lb-ipam-'],
  ['networking.gke.io/load-balancer-type', 'cloud.google.com/load-balancer-type'],
] as const;

/** Every spelling of a key, itself included. */
export function spellingsOf(key: string): string[] {
  for (const starts of ALIASES) {
    const own = starts.find((start) => key.startsWith(start));
    if (own) return starts.map((start) => start + key.slice(own.length));
  }
  return [key];
}

/** With the value `deny`, source ranges name the clients that are kept out. */
export const RANGES_POLICY = 'service.cilium.io/src-ranges-policy';

const TRUE = /^(true|t|1)$/i;
const INTERNAL = /^internal$/i;
const PRIVATE_VALUES = new Map([
  [`${BETA}aws-load-balancer-internal`, /^(true|t|1|0\.0\.0\.0\/0)$/i],
  [`${BETA}aws-load-balancer-scheme`, INTERNAL],
  [`${BETA}azure-load-balancer-internal`, TRUE],
  [`${BETA}azure-deny-all-except-load-balancer-source-ranges`, TRUE],
  [`${BETA}openstack-internal-load-balancer`, TRUE],
  [`${BETA}oci-load-balancer-internal`, TRUE],
  [`${BETA}cce-load-balancer-internal-vpc`, TRUE],
  [`${BETA}alibaba-cloud-loadbalancer-address-type`, /^intranet$/i],
  ['oci-network-load-balancer.oraclecloud.com/internal', TRUE],
  ['service.kubernetes.io/ibm-load-balancer-cloud-provider-ip-type', /^private$/i],
  [`${HETZNER}disable-public-network`, TRUE],
  ...spellingsOf('networking.gke.io/load-balancer-type').map((key) => [key, INTERNAL] as const),
]);

/** Whether the annotation keeps a load balancer off the public network. */
export const makesPrivate = (key: string, value: string): boolean => PRIVATE_VALUES.get(key)?.test(value) === true;

/** Their values are addresses, with commas. */
export const ADDRESS_ANNOTATIONS: readonly string[] = [
  'metallb.io/loadBalancerIPs',
  'lbipam.cilium.io/ips',
  'kube-vip.io/loadbalancerIPs',
  ...each(`${BETA}azure-load-balancer-`, 'ipv4', 'ipv6'),
].flatMap(spellingsOf);

const ACCESS_RULES = [
  RANGES_POLICY,
  ...each(`${BETA}azure-allowed-`, 'ip-ranges', 'service-tags'),
  ...each(`${BETA}aws-load-balancer-`, 'security-groups', 'security-group-prefix-lists'),
];
const POOLS = [
  ...spellingsOf('metallb.io/address-pool'),
  ...each(OPENSTACK, 'class', 'floating-network-id', 'floating-subnet', 'floating-subnet-id'),
  ...each('projectcalico.org/', 'ipv4pools', 'ipv6pools'),
  'purelb.io/service-group',
  'service.kubernetes.io/qcloud-loadbalancer-internal-subnetid',
];

/** Whether the key chooses a pool, an address or who may connect. It is as unsafe to drop as to pass on. */
export const isChoice = (key: string): boolean =>
  [POOLS, ADDRESS_ANNOTATIONS, ACCESS_RULES].some((keys) => keys.includes(key));

/** Whether the key has a say in who can reach the load balancer. */
export const decidesExposure = (key: string): boolean => isChoice(key) || PRIVATE_VALUES.has(key);

const AWS_SCHEMES = each(`${BETA}aws-load-balancer-`, 'internal', 'scheme');

/** The other keys whose value this one could overturn. */
export function overturnedBy(key: string): string[] {
  const group = ACCESS_RULES.includes(key)
    ? [...ACCESS_RULES, RANGES_ANNOTATION]
    : [ADDRESS_ANNOTATIONS, AWS_SCHEMES].find((keys) => keys.includes(key));
  return (group ?? spellingsOf(key)).filter((other) => other !== key);
}
