{{- if .Values.alerts.enabled }}
{{- $confined := and (.Capabilities.APIVersions.Has "security.openshift.io/v1") (eq .Values.alerts.operator "prometheus") }}
{{- if and $confined (not .Values.alerts.namespaces) }}
{{- fail "alerts.namespaces: OpenShift lets a rule see only its own namespace, so list those in which the fleet or the tenants' releases run. If this release's namespace is in namespacesWithoutLabelEnforcement, list only that" }}
{{- end }}
{{- range .Values.alerts.namespaces | default (list .Release.Namespace) | uniq }}
{{- $rules := include "kubevirt-ccm.rules" (dict "root" $) | fromYaml }}
{{- $_ := set $rules.metadata "namespace" . }}
---
{{ toYaml $rules }}
{{- end }}
{{- end }}
