{{- /* A template, and not in crds/, which Helm never upgrades. Removing it loses nothing: the fleet writes reports anew. */}}
{{- if dig "reports" "installCRD" true .Values.AsMap }}
{{ .Files.Get "files/tenantreports.yaml" }}
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ printf "%s:reports:view" (include "kubevirt-ccm.roleName" .) | quote }}
  labels:
    {{- include "kubevirt-ccm.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: 'true'
rules:
  - apiGroups: [ccm.kubevirt.io]
    resources: [tenantreports]
    verbs: [get, list, watch]
  {{- /* So that a reader can tell whether the reports are being kept. */}}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames:
      {{- range .Values.shards | default (dict "" dict) }}
      - kubevirt-ccm-fleet{{ with .clusterSelector }}-{{ sha256sum . | trunc 10 }}{{ end }}
      {{- end }}
    verbs: [get]
{{- end }}
{{- end }}
