{{- if and (include "kubevirt-ccm.installed" .) .Values.alerts.enabled }}
{{- include "kubevirt-ccm.scrape" (dict
  "root" .
  "operator" .Values.alerts.operator
  "interval" .Values.alerts.scrapeInterval
  "labels" .Values.alerts.labels
  "targetLabels" (dict "tenant_namespace" .Release.Namespace "tenant_cluster" (include "kubevirt-ccm.clusterName" .))
) }}
{{- end }}
