{{- define "tenant-cluster.clusterAPI" -}}
{{- $served := .Capabilities.APIVersions -}}
{{- $old := and ($served.Has "cluster.x-k8s.io/v1beta1") (not ($served.Has "cluster.x-k8s.io/v1beta2")) -}}
{{- $wanted := .Values.clusterAPI | default "auto" -}}
{{- ternary (ternary "v1beta1" "v1beta2" $old) $wanted (eq $wanted "auto") -}}
{{- end }}

{{/* Takes the root, then an apiVersion, a kind and a name. v1beta2 finds the provider's version by itself. */}}
{{- define "tenant-cluster.ref" -}}
{{- if eq (include "tenant-cluster.clusterAPI" (first .)) "v1beta1" -}}
apiVersion: {{ index . 1 }}
{{- else -}}
apiGroup: {{ index . 1 | dir }}
{{- end }}
kind: {{ index . 2 }}
name: {{ index . 3 | quote }}
{{- end }}
