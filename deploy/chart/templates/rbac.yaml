{{- define "kubevirt-ccm.namespaceRules" }}
{{- $on := include "kubevirt-ccm.features" . | fromYaml }}
{{- if or $on.node $on.lifecycle $on.maintenance $on.zones $on.eps }}
- apiGroups: [kubevirt.io]
  resources: [virtualmachineinstances]
  verbs: [get, list, watch{{ if $on.deleteVMI }}, delete{{ end }}]
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch]
{{- end }}
{{- if or $on.lifecycle $on.zones $on.deleteVMI }}
- apiGroups: [kubevirt.io]
  resources: [virtualmachines]
  verbs: [get{{ if or $on.lifecycle $on.zones }}, list, watch{{ end }}{{ if $on.patchVMs }}, patch{{ end }}]
{{- end }}
{{- if or $on.service $on.eps }}
- apiGroups: [""]
  resources: [services]
  verbs: [list, watch{{ if $on.service }}, get, create, patch, delete{{ end }}]
{{- end }}
{{- if $on.eps }}
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [get, list, watch, create, patch, delete]
{{- include "kubevirt-ccm.restrictedSlicesRule" . }}
{{- end }}
{{- end }}

{{- define "kubevirt-ccm.clusterRules" }}
{{- $on := include "kubevirt-ccm.features" . | fromYaml }}
{{- if and (or $on.hosts $on.outOfService) (not .Values.infraKubeconfig.secretName) }}
- apiGroups: [""]
  resources: [nodes]
  verbs: [get{{ if and $on.hosts (eq .Values.rbac.hosts "watch") }}, list, watch{{ end }}]
{{- end }}
{{- if .Values.securePort }}
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- end }}
{{- end }}

{{- if and (include "kubevirt-ccm.installed" .) .Values.rbac.create }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" (include "kubevirt-ccm.serviceAccountName" .) "namespace" .Release.Namespace) }}
{{- if not .Values.infraKubeconfig.secretName }}
{{- $namespace := (include "kubevirt-ccm.config" . | fromYaml).namespace | default .Release.Namespace }}
{{- include "kubevirt-ccm.role" (dict "root" . "subjects" $subjects "namespace" $namespace "rules" (include "kubevirt-ccm.namespaceRules" .)) }}
{{- end }}
{{- include "kubevirt-ccm.role" (dict "root" . "subjects" $subjects "rules" (include "kubevirt-ccm.clusterRules" .)) }}
{{- end }}
