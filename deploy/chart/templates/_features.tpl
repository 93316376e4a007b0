{{/* Not empty when the objects for the infra cluster are wanted. */}}
{{- define "kubevirt-ccm.installed" -}}
{{- if and .Values.enabled (not .Values.tenantRBAC.render) }}true{{ end -}}
{{- end }}

{{/* The value of --controllers. */}}
{{- define "kubevirt-ccm.controllers" -}}
{{- $byMode := ternary "*,-service-lb-controller,-kubevirt_eps_controller" "*" (eq .Values.mode "beside") -}}
{{- join "," .Values.controllers | default $byMode -}}
{{- end }}

{{/* What will run, as YAML booleans. It uses dig because default would turn a false into the default. */}}
{{- define "kubevirt-ccm.features" -}}
{{- $list := include "kubevirt-ccm.controllers" . | splitList "," -}}
{{- $on := dict -}}
{{- range $key, $name := dict "node" "cloud-node-controller" "lifecycle" "cloud-node-lifecycle-controller" "maintenance" "host-maintenance-controller" "zones" "zone-controller" "service" "service-lb-controller" "eps" "kubevirt_eps_controller" -}}
  {{- $off := has (printf "-%s" $name) $list -}}
  {{- if and $off (has $name $list) }}{{ fail (printf "controllers: %s is both on and off" $name) }}{{ end -}}
  {{- $_ := set $on $key (and (not $off) (or (has $name $list) (has "*" $list))) -}}
{{- end -}}
{{- if and (eq .Values.mode "beside") (or $on.service $on.eps) -}}
  {{- fail "controllers: mode beside leaves service-lb-controller and kubevirt_eps_controller to cloud-provider-kubevirt" -}}
{{- end -}}
{{- $config := .Values.config | default dict -}}
{{- $instances := dig "instancesV2" "enabled" true $config -}}
{{- $balancers := dig "loadBalancer" "enabled" true $config -}}
{{- $action := dig "maintenance" "action" "none" $config -}}
{{- $node := and $instances $on.node -}}
{{- $maintenance := and $instances $on.maintenance -}}
{{- $lifecycle := and $instances $on.lifecycle -}}
{{- $zones := and $instances $on.zones -}}
{{- $keepZone := and $zones (eq (dig "topology" "keepZone" "never" $config) "prefer") -}}
{{- $drain := and $maintenance (eq $action "drain") -}}
{{- $copies := or (dig "instancesV2" "zoneAndRegionEnabled" true $config) (dig "host" "labels" list $config) (dig "host" "taints" list $config) -}}
{{- $cordons := and (ne $action "none") (has "cordon" (dig "maintenance" "triggers" (list "cordon") $config)) -}}
node: {{ $node }}
lifecycle: {{ $lifecycle }}
outOfService: {{ and $lifecycle (dig "lifecycle" "outOfServiceAfter" "0" $config | toString | regexMatch "[1-9]") }}
zones: {{ $zones }}
patchVMs: {{ or $keepZone (and $zones .Values.rbac.undoKeepZone) | empty | not }}
maintenance: {{ $maintenance }}
drain: {{ $drain }}
deleteVMI: {{ and $drain (dig "maintenance" "deleteVMIAfterDrain" false $config) }}
hosts: {{ or (and (or $node $zones) $copies) $keepZone (and $maintenance $cordons) | empty | not }}
service: {{ and $balancers $on.service }}
eps: {{ and $balancers $on.eps (dig "loadBalancer" "enableEPSController" false $config) }}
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
