{{/* The fleet config. Keys that a profile leaves out stay out, so that the program's defaults are the only ones. */}}
{{- define "kubevirt-ccm-fleet.config" -}}
{{- $profiles := dict -}}
{{- range $name, $profile := .Values.profiles | default (dict "default" dict) -}}
  {{- $_ := set $profiles $name ($profile | default dict) -}}
  {{- range $key, $value := dig "config" "infraLabels" dict (get $profiles $name) -}}
    {{- if eq $key "cluster.x-k8s.io/cluster-name" -}}
      {{- fail (printf "profiles.%s.config.infraLabels: %s tells whose a Service is, and cannot be set" $name $key) -}}
    {{- end -}}
    {{- $filled := regexReplaceAll "\\{(cluster|namespace)\\}" $value "x" -}}
    {{- include "kubevirt-ccm.checkLabelValue" (list (printf "profiles.%s.config.infraLabels.%s" $name $key) $filled) -}}
  {{- end -}}
{{- end -}}
{{- toYaml (dict "profiles" $profiles) -}}
{{- end }}

{{/* What a profile needs, as the per-tenant chart would have it. Takes root and profile. */}}
{{- define "kubevirt-ccm-fleet.needs" -}}
{{- $values := dict "mode" (.profile.mode | default "replace") "controllers" list "config" .profile.config -}}
{{- include "kubevirt-ccm.needs" (dict "Values" (merge $values (pick .root.Values "rbac" "admission" "extraArgs"))) -}}
{{- end }}
