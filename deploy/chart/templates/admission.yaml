{{- if and (include "kubevirt-ccm.installed" .) (include "kubevirt-ccm.admits" .) }}
{{- if .Values.infraKubeconfig.secretName }}
  {{- fail "admission.enabled: the VMs' API server cannot call a Service in another cluster, so it does not go with infraKubeconfig" }}
{{- end }}
{{- if eq .Values.rbac.hosts "get" }}
  {{- fail "admission.enabled needs rbac.hosts=watch: VMs are placed among all hosts" }}
{{- end }}
{{- $config := include "kubevirt-ccm.config" . | fromYaml }}
{{- $namespaces := list ($config.namespace | default .Release.Namespace) }}
{{- include "kubevirt-ccm.admission" (dict
  "root" .
  "subjects" (include "kubevirt-ccm.subjects" . | fromYamlArray)
  "clusterName" (include "kubevirt-ccm.clusterName" .)
  "namespaces" $namespaces
  "protected" (ternary $namespaces list (dig "hostDrain" "protect" true $config))
) }}
{{- end }}
