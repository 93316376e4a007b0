{{- $config := include "kubevirt-ccm-fleet.config" . }}
{{- $volume := dict "name" "config" "mountPath" "/etc/fleet" "configMap" (dict "name" (include "kubevirt-ccm.name" .)) }}
{{- $account := dict "serviceAccount" (dict "name" (include "kubevirt-ccm.serviceAccountName" .)) }}
{{- $served := dict "namespaces" list "protected" list "subjects" (include "kubevirt-ccm.subjects" . | fromYamlArray) }}
{{- range (fromYaml $config).profiles }}
  {{- $namespaces := dig "namespaces" (list "*") . }}
  {{- $_ := set $served "namespaces" (concat $served.namespaces $namespaces) }}
  {{- if dig "config" "hostDrain" "protect" true . }}{{ $_ := set $served "protected" (concat $served.protected $namespaces) }}{{ end }}
{{- end }}
{{- range $name, $shard := .Values.shards | default (dict "" dict) }}
{{- $values := mergeOverwrite (deepCopy $.Values) $account (pick $shard "replicas" "resources") }}
{{- $root := dict "Shard" $name "Values" $values "Release" $.Release "Chart" $.Chart "Capabilities" $.Capabilities }}
{{- $args := list "fleet" "--fleet-config=/etc/fleet/fleet-config" (printf ":%v" $values.metricsPort | print "--metrics-bind-address=") }}
{{- with $shard.clusterSelector }}{{ $args = append $args (print "--cluster-selector=" .) }}{{ end }}
{{- /* Readiness waits for no tenant, and 500 take up to a minute to read. An old replica serves them meanwhile. */}}
---
{{- include "kubevirt-ccm.deployment" (dict "root" $root "config" $config "args" $args "token" true "volumes" (list $volume) "minReadySeconds" 60) }}
{{- with include "kubevirt-ccm.disruptionBudget" $root }}
---
{{- . }}
{{- end }}
{{- if include "kubevirt-ccm.admits" $root }}
{{- include "kubevirt-ccm.admission" (set $served "root" $root) }}
{{- end }}
{{- if $values.scrape.enabled }}
---
{{- include "kubevirt-ccm.scrape" (merge (dict "root" $root) $values.scrape) }}
{{- end }}
{{- end }}
