{{/* Chart.Name would change with an alias, so the charts that link to this file name themselves in an annotation. */}}
{{- define "kubevirt-ccm.app" -}}
{{- index .Chart.Annotations "ccm.kubevirt.io/app" | default "kubevirt-ccm" -}}
{{- end }}

{{/* At most 63 characters. The hash keeps long release names that start alike apart. */}}
{{- define "kubevirt-ccm.name" -}}
{{- $app := include "kubevirt-ccm.app" . -}}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name $app) (eq .Release.Name $app) -}}
{{- with .Shard }}{{ $name = printf "%s-%s" $name . }}{{ end -}}
{{- if gt (len $name) 63 -}}
{{- $name = printf "%s-%s" (regexReplaceAll "[-.]+$" (trunc 54 $name) "") (sha256sum $name | trunc 8) -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{/* Roles can live outside the release's namespace, where the release's name alone is not unique. */}}
{{- define "kubevirt-ccm.roleName" -}}
{{ include "kubevirt-ccm.app" . }}:{{ .Release.Namespace }}:{{ .Release.Name }}
{{- end }}

{{/* The job label of this release's metrics. */}}
{{- define "kubevirt-ccm.job" -}}
{{ .Release.Namespace }}/{{ include "kubevirt-ccm.name" . }}
{{- end }}

{{/* Takes the name of a value, and its text once any template in it is filled in. */}}
{{- define "kubevirt-ccm.checkLabelValue" -}}
{{- if not (regexMatch "^([A-Za-z0-9]([-_.A-Za-z0-9]{0,61}[A-Za-z0-9])?)?$" (last .)) -}}
{{- fail (printf "%s: %q is no label value" (first .) (last .)) -}}
{{- end -}}
{{- end }}

{{- define "kubevirt-ccm.clusterName" -}}
{{- if kindIs "float64" .Values.clusterName -}}
{{- fail "clusterName: put it in quotes, since YAML changes numbers such as 007" -}}
{{- end -}}
{{- $name := tpl (.Values.clusterName | default "" | toString) . | required "clusterName is required: the name of the tenant cluster" -}}
{{- include "kubevirt-ccm.checkLabelValue" (list "clusterName" $name) -}}
{{- $name -}}
{{- end }}

{{- define "kubevirt-ccm.serviceAccountName" -}}
{{- if and (not .Values.serviceAccount.create) (not .Values.serviceAccount.name) -}}
{{- fail "serviceAccount.name is required when serviceAccount.create is false" -}}
{{- end -}}
{{- .Values.serviceAccount.name | default (include "kubevirt-ccm.name" .) -}}
{{- end }}

{{- define "kubevirt-ccm.leaseName" -}}
{{- .Values.lease.name | default (ternary "kubevirt-ccm" "cloud-controller-manager" (eq .Values.mode "beside")) -}}
{{- end }}

{{/* The fleet adds Shard to the root. */}}
{{- define "kubevirt-ccm.selector" -}}
app.kubernetes.io/name: {{ include "kubevirt-ccm.app" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- with .Shard }}
ccm.kubevirt.io/shard: {{ quote . }}
{{- end }}
{{- end }}

{{- define "kubevirt-ccm.labels" -}}
{{ include "kubevirt-ccm.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "kubevirt-ccm.metadata" -}}
name: {{ include "kubevirt-ccm.name" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "kubevirt-ccm.labels" . | nindent 2 }}
{{- end }}

{{/* Takes the root and more labels. */}}
{{- define "kubevirt-ccm.metadataWith" -}}
{{- merge (include "kubevirt-ccm.metadata" (first .) | fromYaml) (dict "labels" (last . | default dict)) | toYaml -}}
{{- end }}

{{/* Takes the root and another name. */}}
{{- define "kubevirt-ccm.metadataNamed" -}}
{{- set (include "kubevirt-ccm.metadata" (first .) | fromYaml) "name" (last .) | toYaml -}}
{{- end }}
