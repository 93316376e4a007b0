{{- if and (include "kubevirt-ccm.installed" .) .Values.alerts.enabled }}
{{- $victoria := eq .Values.alerts.operator "victoriametrics" }}
apiVersion: {{ ternary "operator.victoriametrics.com/v1beta1" "monitoring.coreos.com/v1" $victoria }}
kind: {{ ternary "VMPodScrape" "PodMonitor" $victoria }}
metadata:
  {{- include "kubevirt-ccm.metadataWith" (list . .Values.alerts.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "kubevirt-ccm.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .Values.alerts.scrapeInterval }}
      {{ ternary "relabelConfigs" "relabelings" $victoria }}:
        - action: replace
          targetLabel: job
          replacement: {{ include "kubevirt-ccm.job" . | quote }}
{{- end }}
