{{- $values := .Values.dashboards }}
{{- if $values.enabled }}
{{- range $suffix, $file := dict "tenant" "kubevirt-ccm.json" "overview" "kubevirt-ccm-overview.json" }}
{{- $json := $.Files.Get (printf "dashboards/%s" $file) | required (printf "dashboards/%s is missing" $file) }}
{{- $metadata := include "kubevirt-ccm.metadataWith" (list $ $values.labels) | fromYaml }}
---
apiVersion: {{ ternary "v1" "grafana.integreatly.org/v1beta1" (eq $values.kind "ConfigMap") }}
kind: {{ $values.kind }}
metadata:
  {{- set $metadata "name" (printf "%s-%s" $metadata.name $suffix) | toYaml | nindent 2 }}
{{- if eq $values.kind "ConfigMap" }}
data:
  {{ $file }}: {{ quote $json }}
{{- else }}
spec:
  instanceSelector: {{ toJson $values.instanceSelector }}
  allowCrossNamespaceImport: {{ $values.allowCrossNamespaceImport }}
  {{- with $values.folder }}
  folder: {{ quote . }}
  {{- end }}
  json: {{ quote $json }}
{{- end }}
{{- end }}
{{- end }}
