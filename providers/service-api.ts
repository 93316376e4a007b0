// Kubernetes' own kinds, which are the same on the tenant and on the infra cluster.
export const PODS = { group: '', version: 'v1', plural: 'pods' };
export const SERVICES = { group: '', version: 'v1', plural: 'services' };
export const ENDPOINT_SLICES = { group: 'discovery.k8s.io', version: 'v1', plural: 'endpointslices' };
export const SERVICE_NAME_LABEL = 'kubernetes.io/service-name';
