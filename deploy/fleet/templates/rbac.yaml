{{- if .Values.rbac.create }}
{{- $subjects := include "kubevirt-ccm.subjects" . | fromYamlArray }}
{{- $shared := include "kubevirt-ccm.needs.fleet" . | fromYamlArray }}
{{- range $name, $profile := (include "kubevirt-ccm-fleet.config" . | fromYaml).profiles }}
  {{- $secret := dig "kubeconfigSecret" "name" "{cluster}-kubeconfig" $profile }}
  {{- $own := list (dict "scope" "namespace" "group" "" "resource" "secrets" "name" (ternary "" $secret (contains "{" $secret)) "verbs" (list "get")) }}
  {{- /* Reads are made once for all tenants. Writes are granted only where the profile's Clusters are. */}}
  {{- range include "kubevirt-ccm-fleet.needs" (dict "root" $ "profile" $profile) | fromYamlArray }}
    {{- $writes := without .verbs "get" "list" "watch" }}
    {{- $reads := without .verbs "create" "update" "patch" "delete" }}
    {{- if and (ne .scope "tenant") (ne .resource "events") }}
      {{- if $reads }}{{ $shared = append $shared (set (omit . "verbs") "verbs" $reads) }}{{ end }}
      {{- if $writes }}{{ $own = append $own (set (omit . "verbs") "verbs" $writes) }}{{ end }}
    {{- end }}
  {{- end }}
  {{- $namespaces := dig "namespaces" (list "*") $profile }}
  {{- /* RBAC has no patterns, so with one the program alone keeps to the namespaces. */}}
  {{- range ternary (list "") (uniq $namespaces) (join "" $namespaces | contains "*") }}
    {{- include "kubevirt-ccm.role" (dict "root" $ "subjects" $subjects "suffix" (print ":" $name) "namespace" . "needs" $own) }}
  {{- end }}
{{- end }}
{{- include "kubevirt-ccm.role" (dict "root" . "subjects" $subjects "needs" $shared) }}
{{- /* No profile's name has a colon in it. */}}
{{- $lease := include "kubevirt-ccm.needs.fleetLease" . | fromYamlArray }}
{{- include "kubevirt-ccm.role" (dict "root" . "subjects" $subjects "suffix" ":own:lease" "namespace" .Release.Namespace "needs" $lease) }}
{{- end }}
