{{- if include "kubevirt-ccm.installed" . }}
{{- include "kubevirt-ccm.disruptionBudget" . }}
{{- end }}
