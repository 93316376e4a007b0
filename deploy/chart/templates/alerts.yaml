{{- if and (include "kubevirt-ccm.installed" .) .Values.alerts.enabled (not .Values.alerts.scrapeOnly) }}
{{- $job := include "kubevirt-ccm.job" . }}
{{- $labels := dict "namespace" .Release.Namespace "job" $job "tenant_cluster" (include "kubevirt-ccm.clusterName" .) }}
{{- include "kubevirt-ccm.rules" (dict "root" . "job" $job "labels" $labels) }}
{{- end }}
