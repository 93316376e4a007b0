{{/* What is watched once for all tenants. Takes the features that any profile has. */}}
{{- define "kubevirt-ccm-fleet.sharedRules" }}
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters]
  verbs: [get, list, watch]
- apiGroups: [kubevirt.io]
  resources: [virtualmachineinstances, virtualmachines]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch]
{{- if or .hosts .outOfService }}
- apiGroups: [""]
  resources: [nodes]
  verbs: [get{{ if .hosts }}, list, watch{{ end }}]
{{- end }}
{{- if or .service .eps }}
- apiGroups: [""]
  resources: [services]
  verbs: [get, list, watch]
{{- end }}
{{- if .eps }}
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [get, list, watch]
{{- end }}
{{- /* Everywhere, since a Cluster in a namespace that no profile allows is told so by an Event. */}}
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
- apiGroups: [ccm.kubevirt.io]
  resources: [tenantreports]
  verbs: [get, list, watch, create, patch, delete]
{{- end }}

{{/* Each Deployment's own Lease, whose name follows from its selector. */}}
{{- define "kubevirt-ccm-fleet.leaseRules" }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, update]
{{- end }}

{{/* What one profile needs in its Clusters' namespaces. Takes root and profile. */}}
{{- define "kubevirt-ccm-fleet.profileRules" }}
{{- $on := include "kubevirt-ccm-fleet.features" . | fromYaml }}
{{- $secret := dig "kubeconfigSecret" "name" "{cluster}-kubeconfig" .profile }}
- apiGroups: [""]
  resources: [secrets]
  {{- if not (contains "{" $secret) }}
  resourceNames: [{{ quote $secret }}]
  {{- end }}
  verbs: [get]
{{- if $on.deleteVMI }}
- apiGroups: [kubevirt.io]
  resources: [virtualmachineinstances]
  verbs: [delete]
{{- end }}
{{- if $on.patchVMs }}
- apiGroups: [kubevirt.io]
  resources: [virtualmachines]
  verbs: [patch]
{{- end }}
{{- if $on.service }}
- apiGroups: [""]
  resources: [services]
  verbs: [create, patch, delete]
{{- end }}
{{- if $on.eps }}
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [create, patch, delete]
{{- include "kubevirt-ccm.restrictedSlicesRule" .root }}
{{- end }}
{{- end }}

{{- if .Values.rbac.create }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" (include "kubevirt-ccm.serviceAccountName" .) "namespace" .Release.Namespace) }}
{{- $any := dict }}
{{- range $name, $profile := (include "kubevirt-ccm-fleet.config" . | fromYaml).profiles }}
  {{- $context := dict "root" $ "profile" $profile }}
  {{- range $feature, $on := include "kubevirt-ccm-fleet.features" $context | fromYaml }}
    {{- if $on }}{{ $_ := set $any $feature true }}{{ end }}
  {{- end }}
  {{- $rules := include "kubevirt-ccm-fleet.profileRules" $context }}
  {{- $namespaces := dig "namespaces" (list "*") $profile }}
  {{- /* RBAC has no patterns, so with one the program alone keeps to the namespaces. */}}
  {{- range ternary (list "") (uniq $namespaces) (join "" $namespaces | contains "*") }}
    {{- include "kubevirt-ccm.role" (dict "root" $ "subjects" $subjects "suffix" (print ":" $name) "namespace" . "rules" $rules) }}
  {{- end }}
{{- end }}
{{- include "kubevirt-ccm.role" (dict "root" . "subjects" $subjects "rules" (include "kubevirt-ccm-fleet.sharedRules" $any)) }}
{{- /* No profile's name has a colon in it. */}}
{{- include "kubevirt-ccm.role" (dict "root" . "subjects" $subjects "suffix" ":own:lease" "namespace" .Release.Namespace "rules" (include "kubevirt-ccm-fleet.leaseRules" .)) }}
{{- end }}
