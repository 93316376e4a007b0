{{- if and .Values.cloudProvider.externalKubelet (not .Values.cloudProvider.enabled) }}
{{- fail "cloudProvider.externalKubelet needs cloudProvider.enabled: nothing else would clear the workers' taint" }}
{{- end }}
{{- if .Values.cloudProvider.externalKubelet }}
{{- $ccm := index .Subcharts "kubevirt-ccm" }}
{{- $selected := has "cloud-node-controller" (include "kubevirt-ccm.selected" $ccm | fromYamlArray) }}
{{- $runs := and $ccm.Values.enabled (gt (int $ccm.Values.replicas) 0) $selected (dig "instancesV2" "enabled" true ($ccm.Values.config | default dict)) }}
{{- $dryRun := regexMatch "(^| )--dry.run( |$|=[1tT])" (join " " $ccm.Values.extraArgs) }}
{{- if or (not $runs) $dryRun }}
{{- fail "cloudProvider.externalKubelet needs a running cloud-node-controller, which the values under kubevirt-ccm switch off" }}
{{- end }}
{{- end }}
{{- /* Templates are immutable, so each is named after its content. A new name is what replaces the workers. */}}
{{- $refs := dict }}
{{- range $part := list "bootstrap" "machine" }}
{{- $template := include (printf "tenant-cluster.%s" $part) $ | fromYaml }}
{{- $name := printf "%s-workers-%s" $.Release.Name (toJson $template | sha256sum | trunc 8) }}
{{- /* After the name is taken, so that a move to v1beta2 keeps it. */}}
{{- if and (eq $template.kind "KubeadmConfigTemplate") (eq (include "tenant-cluster.clusterAPI" $) "v1beta2") }}
{{- $template = include "tenant-cluster.kubeadmV1beta2" $template | fromYaml }}
{{- end }}
{{- $_ := set $refs $part (include "tenant-cluster.ref" (list $ $template.apiVersion $template.kind $name)) }}
---
apiVersion: {{ $template.apiVersion }}
kind: {{ $template.kind }}
metadata:
  name: {{ $name | quote }}
  namespace: {{ $.Release.Namespace | quote }}
  annotations:
    # The old MachineSet refers to its templates until the roll ends.
    helm.sh/resource-policy: keep
spec:
  {{- toYaml $template.spec | nindent 2 }}
{{- end }}
---
apiVersion: cluster.x-k8s.io/{{ include "tenant-cluster.clusterAPI" . }}
kind: MachineDeployment
metadata:
  name: {{ printf "%s-workers" .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  clusterName: {{ .Release.Name | quote }}
  replicas: {{ .Values.workers.replicas }}
  selector:
    matchLabels: {}
  template:
    spec:
      clusterName: {{ .Release.Name | quote }}
      version: {{ .Values.kubernetesVersion | quote }}
      bootstrap:
        configRef:
          {{- $refs.bootstrap | nindent 10 }}
      infrastructureRef:
        {{- $refs.machine | nindent 8 }}
