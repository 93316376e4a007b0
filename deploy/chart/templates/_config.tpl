{{/* Not empty when the objects for the infra cluster are wanted. */}}
{{- define "kubevirt-ccm.installed" -}}
{{- if and .Values.enabled (not .Values.tenantRBAC.render) }}true{{ end -}}
{{- end }}

{{/* The value of --controllers. */}}
{{- define "kubevirt-ccm.controllers" -}}
{{- $byMode := ternary "*,-service-lb-controller,-kubevirt_eps_controller" "*" (eq .Values.mode "beside") -}}
{{- join "," .Values.controllers | default $byMode -}}
{{- end }}

{{- define "kubevirt-ccm.config" -}}
{{- $config := deepCopy (.Values.config | default dict) -}}
{{- range $key, $value := $config.infraLabels -}}
  {{- $_ := set $config.infraLabels $key (tpl $value $) -}}
  {{- include "kubevirt-ccm.checkLabelValue" (list (printf "config.infraLabels.%s" $key) (get $config.infraLabels $key)) -}}
{{- end -}}
{{- range $key, $value := $config.infraAnnotations -}}
  {{- $_ := set $config.infraAnnotations $key (tpl $value $) -}}
{{- end -}}
{{- if .Values.infraKubeconfig.secretName -}}
  {{- $_ := set $config "kubeconfig" "/etc/kubernetes/infra/kubeconfig" -}}
{{- else if not (or $config.namespace $config.kubeconfig) -}}
  {{- $_ := set $config "namespace" .Release.Namespace -}}
{{- end -}}
{{- toYaml $config -}}
{{- end }}
