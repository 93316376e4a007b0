{{- if and (include "kubevirt-ccm.installed" .) .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "kubevirt-ccm.serviceAccountName" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "kubevirt-ccm.labels" . | nindent 4 }}
{{- end }}
