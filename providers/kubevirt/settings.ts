import type { CloudNeeds } from '../needs.ts';

export const ROLE_LABEL = 'cluster.x-k8s.io/role';

export interface AddressSettings {
  interfaces: readonly string[];
  excludeCIDRs: readonly string[];
}

export interface ServiceSettings {
  /** The value of the cluster label on infra Services and in their selectors. */
  clusterName: string;
  infraLabels: Readonly<Record<string, string>>;
  infraAnnotations: Readonly<Record<string, string>>;
  /** The `loadBalancerClass` of new infra Services, or empty. */
  infraClass: string;
  selectorless: boolean;
  enableEPSController: boolean;
  /** Each of these three is absent unless the operator gave it. */
  allowedAnnotations?: readonly string[];
  allowExternalIPs?: boolean;
  allowedIPs?: readonly string[];
  maxPorts: number;
  /** Milliseconds; 0 is never. */
  deleteOrphansAfter: number;
  /** In a fleet, that of the tenant's Cluster. */
  clusterUID?: string;
}

export interface KubeVirtSettings {
  /** Set only if the operator gave one: the default says nothing about which VMIs are ours. */
  clusterName?: string;
  /** Prefixes of others' providerIDs whose Nodes we serve too. */
  otherProviderIDs?: readonly string[];
  addresses: AddressSettings;
  services: ServiceSettings;
  needs: CloudNeeds;
}
