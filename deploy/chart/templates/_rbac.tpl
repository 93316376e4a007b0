{{/* The names of the controllers that mode and controllers select, as a list. */}}
{{- define "kubevirt-ccm.selected" -}}
{{- $list := include "kubevirt-ccm.controllers" . | splitList "," -}}
{{- $on := list -}}
{{- range include "kubevirt-ccm.controllerNames" . | fromYamlArray -}}
  {{- $off := has (print "-" .) $list -}}
  {{- if and $off (has . $list) }}{{ fail (printf "controllers: %s is both on and off" .) }}{{ end -}}
  {{- if and (not $off) (or (has . $list) (has "*" $list)) }}{{ $on = append $on . }}{{ end -}}
{{- end -}}
{{- if and (eq .Values.mode "beside") (or (has "service-lb-controller" $on) (has "kubevirt_eps_controller" $on)) -}}
  {{- fail "controllers: mode beside leaves service-lb-controller and kubevirt_eps_controller to cloud-provider-kubevirt" -}}
{{- end -}}
{{- toYaml $on -}}
{{- end }}

{{/* The permissions of the controllers that will run, as a list like those in _needs.tpl. */}}
{{- define "kubevirt-ccm.needs" -}}
{{- $on := include "kubevirt-ccm.selected" . | fromYamlArray -}}
{{- $config := .Values.config | default dict -}}
{{- include "kubevirt-ccm.needs.controllers" (dict "controllers" $on "config" $config "rbac" .Values.rbac "admission" (include "kubevirt-ccm.admits" .)) -}}
{{- end }}

{{- define "kubevirt-ccm.subjects" -}}
{{- list (dict "kind" "ServiceAccount" "name" (include "kubevirt-ccm.serviceAccountName" .) "namespace" .Release.Namespace) | toYaml -}}
{{- end }}

{{/* One rule for each resource. Takes root, needs, and the scope to keep if not all are wanted. */}}
{{- define "kubevirt-ccm.roleRules" }}
{{- $rules := dict }}
{{- range .needs }}
  {{- if eq .scope ($.scope | default .scope) }}
    {{- $key := list .resource .group .name | toJson }}
    {{- $_ := set $rules $key (merge (dict "verbs" (concat .verbs (dig $key "verbs" list $rules))) (omit . "verbs")) }}
  {{- end }}
{{- end }}
{{- range $rule := $rules }}
{{- $verbs := list }}
{{- range list "get" "list" "watch" "create" "update" "patch" "delete" }}{{ if has . $rule.verbs }}{{ $verbs = append $verbs . }}{{ end }}{{ end }}
- apiGroups: [{{ quote .group }}]
  resources: [{{ .resource }}]
  {{- with .name }}
  resourceNames: [{{ quote . }}]
  {{- end }}
  verbs: [{{ concat $verbs .verbs | uniq | join ", " }}]
{{- if and (eq .resource "endpointslices") (has "create" .verbs) }}{{ include "kubevirt-ccm.restrictedSlicesRule" $.root }}{{ end }}
{{- end }}
{{- end }}

{{/* A role for those needs and its binding, or nothing without any. With a namespace it is a Role, otherwise a ClusterRole. */}}
{{- define "kubevirt-ccm.role" -}}
{{- $rules := include "kubevirt-ccm.roleRules" . | trim }}
{{- if $rules }}
{{- $name := printf "%s%s" (include "kubevirt-ccm.roleName" .root) (.suffix | default "") }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- range list $kind (printf "%sBinding" $kind) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ . }}
metadata:
  name: {{ $name | quote }}
  {{- with $.namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "kubevirt-ccm.labels" $.root | nindent 4 }}
{{- if eq . $kind }}
rules:
  {{- $rules | nindent 2 }}
{{- else }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name | quote }}
subjects:
  {{- toYaml $.subjects | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* Only where OpenShift needs it: whoever installs the chart must hold each right that it grants. */}}
{{- define "kubevirt-ccm.restrictedSlicesRule" }}
{{- $wanted := dig "restrictedEndpointSlices" "auto" .Values.rbac | toString }}
{{- if or (eq $wanted "true") (and (eq $wanted "auto") (.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices/restricted]
  verbs: [create]
{{- end }}
{{- end }}
