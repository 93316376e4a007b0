{{- if and (include "kubevirt-ccm.installed" .) .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ printf "%s-dashboard" (include "kubevirt-ccm.name" .) | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "kubevirt-ccm.labels" . | fromYaml) (.Values.dashboard.labels | default dict) | toYaml | nindent 4 }}
data:
  kubevirt-ccm.json: {{ .Files.Get "dashboards/kubevirt-ccm.json" | quote }}
{{- end }}
