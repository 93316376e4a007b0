{{- if include "kubevirt-ccm.installed" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "kubevirt-ccm.metadata" . | nindent 2 }}
data:
  cloud-config: |
    {{- include "kubevirt-ccm.config" . | nindent 4 }}
{{- end }}
