{{- $config := include "kubevirt-ccm-fleet.config" . }}
{{- $volume := dict "name" "config" "mountPath" "/etc/fleet" "configMap" (dict "name" (include "kubevirt-ccm.name" .)) }}
{{- $account := dict "serviceAccount" (dict "name" (include "kubevirt-ccm.serviceAccountName" .)) }}
{{- range $name, $shard := .Values.shards | default (dict "" dict) }}
{{- $values := mergeOverwrite (deepCopy $.Values) $account (pick $shard "replicas" "resources") }}
{{- $root := dict "Shard" $name "Values" $values "Release" $.Release "Chart" $.Chart "Capabilities" $.Capabilities }}
{{- $args := list "fleet" "--fleet-config=/etc/fleet/fleet-config" (printf ":%v" $values.metricsPort | print "--metrics-bind-address=") }}
{{- with $shard.clusterSelector }}{{ $args = append $args (print "--cluster-selector=" .) }}{{ end }}
---
{{- include "kubevirt-ccm.deployment" (dict "root" $root "config" $config "args" $args "token" true "volumes" (list $volume)) }}
{{- with include "kubevirt-ccm.disruptionBudget" $root }}
---
{{- . }}
{{- end }}
{{- if $values.scrape.enabled }}
---
{{- include "kubevirt-ccm.scrape" (merge (dict "root" $root) $values.scrape) }}
{{- end }}
{{- end }}
