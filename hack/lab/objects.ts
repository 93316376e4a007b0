import type * as k8s from '@kubernetes/client-node';

/** The client library declares its models as classes; the lab handles plain JSON of the same shape. */
type Plain<T> = T extends Date ? Date : { [K in keyof T]: Plain<T[K]> };

export type KubernetesObject = Plain<k8s.KubernetesObject>;
export type CoreV1Event = Plain<k8s.CoreV1Event>;
export type V1CustomResourceDefinition = Plain<k8s.V1CustomResourceDefinition>;
export type V1DeleteOptions = Plain<k8s.V1DeleteOptions>;
export type V1Lease = Plain<k8s.V1Lease>;
export type V1Namespace = Plain<k8s.V1Namespace>;
export type V1Node = Plain<k8s.V1Node>;
export type V1NodeAddress = Plain<k8s.V1NodeAddress>;
export type V1NodeCondition = Plain<k8s.V1NodeCondition>;
export type V1NodeSelectorRequirement = Plain<k8s.V1NodeSelectorRequirement>;
export type V1NodeSelectorTerm = Plain<k8s.V1NodeSelectorTerm>;
export type V1ObjectMeta = Plain<k8s.V1ObjectMeta>;
export type V1Pod = Plain<k8s.V1Pod>;
export type V1PodDisruptionBudget = Plain<k8s.V1PodDisruptionBudget>;
export type V1PodSpec = Plain<k8s.V1PodSpec>;
export type V1PolicyRule = Plain<k8s.V1PolicyRule>;
export type V1RoleRef = Plain<k8s.V1RoleRef>;
export type V1Service = Plain<k8s.V1Service>;
export type V1ServiceSpec = Plain<k8s.V1ServiceSpec>;
export type V1Taint = Plain<k8s.V1Taint>;

/** The API server sends null for an empty list of endpoints. */
export type V1EndpointSlice = Plain<Omit<k8s.V1EndpointSlice, 'endpoints'> & { endpoints: k8s.V1Endpoint[] | null }>;
