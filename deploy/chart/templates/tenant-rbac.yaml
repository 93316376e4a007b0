{{- if and .Values.enabled .Values.tenantRBAC.render }}
{{- $role := dict "root" . "subjects" .Values.tenantRBAC.subjects "suffix" ":tenant" "scope" "tenant" }}
{{- include "kubevirt-ccm.role" (set $role "needs" (include "kubevirt-ccm.needs" . | fromYamlArray)) }}
{{- $lease := include "kubevirt-ccm.leaseName" . | include "kubevirt-ccm.needs.lease" | fromYamlArray }}
{{- include "kubevirt-ccm.role" (set (set $role "needs" $lease) "namespace" .Values.lease.namespace) }}
{{- end }}
