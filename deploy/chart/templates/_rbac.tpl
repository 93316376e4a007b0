{{/* A role and its binding, or nothing without rules. With a namespace it is a Role, otherwise a ClusterRole. */}}
{{- define "kubevirt-ccm.role" -}}
{{- if trim .rules }}
{{- $name := printf "%s%s" (include "kubevirt-ccm.roleName" .root) (.suffix | default "") }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- range list $kind (printf "%sBinding" $kind) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ . }}
metadata:
  name: {{ $name | quote }}
  {{- with $.namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "kubevirt-ccm.labels" $.root | nindent 4 }}
{{- if eq . $kind }}
rules:
  {{- trim $.rules | nindent 2 }}
{{- else }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name | quote }}
subjects:
  {{- toYaml $.subjects | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* Only where OpenShift needs it: whoever installs the chart must hold each right that it grants. */}}
{{- define "kubevirt-ccm.restrictedSlicesRule" }}
{{- $wanted := dig "restrictedEndpointSlices" "auto" .Values.rbac | toString }}
{{- if or (eq $wanted "true") (and (eq $wanted "auto") (.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices/restricted]
  verbs: [create]
{{- end }}
{{- end }}
