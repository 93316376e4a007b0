{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- set (include "kubevirt-ccm.metadata" . | fromYaml) "name" (include "kubevirt-ccm.serviceAccountName" .) | toYaml | nindent 2 }}
{{- end }}
