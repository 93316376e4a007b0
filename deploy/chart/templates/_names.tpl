{{/* At most 63 characters. The hash keeps long release names that start alike apart. */}}
{{- define "kubevirt-ccm.name" -}}
{{- $name := ternary .Release.Name (printf "%s-kubevirt-ccm" .Release.Name) (eq .Release.Name "kubevirt-ccm") -}}
{{- if gt (len $name) 63 -}}
{{- $name = printf "%s-%s" (regexReplaceAll "[-.]+$" (trunc 54 $name) "") (sha256sum $name | trunc 8) -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{/* Roles can live outside the release's namespace, where the release's name alone is not unique. */}}
{{- define "kubevirt-ccm.roleName" -}}
kubevirt-ccm:{{ .Release.Namespace }}:{{ .Release.Name }}
{{- end }}

{{/* The job label of this release's metrics. */}}
{{- define "kubevirt-ccm.job" -}}
{{ .Release.Namespace }}/{{ include "kubevirt-ccm.name" . }}
{{- end }}

{{- define "kubevirt-ccm.clusterName" -}}
{{- if kindIs "float64" .Values.clusterName -}}
{{- fail "clusterName: put it in quotes, since YAML changes numbers such as 007" -}}
{{- end -}}
{{- $name := tpl (.Values.clusterName | default "" | toString) . | required "clusterName is required: the name of the tenant cluster" -}}
{{- if not (regexMatch "^[A-Za-z0-9]([-_.A-Za-z0-9]{0,61}[A-Za-z0-9])?$" $name) -}}
{{- fail (printf "clusterName: %q is no label value" $name) -}}
{{- end -}}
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

{{- define "kubevirt-ccm.selector" -}}
app.kubernetes.io/name: kubevirt-ccm
app.kubernetes.io/instance: {{ .Release.Name | quote }}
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
