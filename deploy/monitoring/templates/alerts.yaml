{{- if .Values.alerts.enabled }}
{{- include "kubevirt-ccm.rules" (dict "root" .) }}
{{- end }}
