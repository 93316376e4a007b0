{{- if include "kubevirt-ccm.installed" . }}
{{- $needs := list }}
{{- range include "kubevirt-ccm.needs" . | fromYamlArray }}
  {{- $polled := and (eq $.Values.rbac.hosts "get") (eq .resource "nodes") .optional }}
  {{- if not (or $polled $.Values.infraKubeconfig.secretName) }}{{ $needs = append $needs . }}{{ end }}
{{- end }}
{{- if .Values.securePort }}{{ $needs = concat $needs (include "kubevirt-ccm.needs.securePort" . | fromYamlArray) }}{{ end }}
{{- if .Values.rbac.create }}
{{- $subjects := include "kubevirt-ccm.subjects" . | fromYamlArray }}
{{- $namespace := (include "kubevirt-ccm.config" . | fromYaml).namespace | default .Release.Namespace }}
{{- include "kubevirt-ccm.role" (dict "root" . "subjects" $subjects "needs" $needs "scope" "namespace" "namespace" $namespace) }}
{{- include "kubevirt-ccm.role" (dict "root" . "subjects" $subjects "needs" $needs "scope" "cluster") }}
{{- end }}
{{- end }}
