{{- if include "kubevirt-ccm.installed" . }}
{{- include "kubevirt-ccm.networkPolicy" . }}
{{- end }}
