{{- define "kubevirt-ccm.tenantRules" }}
{{- $on := include "kubevirt-ccm.features" . | fromYaml }}
{{- $writesNodes := or $on.node $on.lifecycle $on.maintenance }}
{{- if or $writesNodes $on.zones $on.eps }}
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch{{ if or $writesNodes $on.zones }}, get{{ end }}{{ if $writesNodes }}, patch{{ end }}{{ if $on.lifecycle }}, delete{{ end }}]
{{- end }}
{{- if or $on.node $on.maintenance }}
- apiGroups: [""]
  resources: [nodes/status]
  verbs: [patch]
{{- end }}
{{- if or $on.drain $on.zones }}
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
{{- end }}
{{- if $on.zones }}
- apiGroups: [""]
  resources: [persistentvolumes]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch]
{{- end }}
{{- if $on.drain }}
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
{{- end }}
{{- if or $on.service $on.eps }}
- apiGroups: [""]
  resources: [services]
  verbs: [list, watch{{ if $on.service }}, get, patch{{ end }}]
{{- end }}
{{- if $on.service }}
- apiGroups: [""]
  resources: [services/status]
  verbs: [patch]
{{- end }}
{{- if $on.eps }}
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [list, watch]
{{- end }}
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
{{- end }}

{{/* RBAC cannot limit a create by name. */}}
{{- define "kubevirt-ccm.leaseRules" }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "kubevirt-ccm.leaseName" . | quote }}]
  verbs: [get, list, watch, update]
{{- end }}

{{- if and .Values.enabled .Values.tenantRBAC.render }}
{{- $subjects := .Values.tenantRBAC.subjects }}
{{- include "kubevirt-ccm.role" (dict "root" . "subjects" $subjects "suffix" ":tenant" "rules" (include "kubevirt-ccm.tenantRules" .)) }}
{{- include "kubevirt-ccm.role" (dict "root" . "subjects" $subjects "suffix" ":tenant" "namespace" .Values.lease.namespace "rules" (include "kubevirt-ccm.leaseRules" .)) }}
{{- end }}
