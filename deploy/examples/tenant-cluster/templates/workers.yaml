{{- $ccm := index .Subcharts "kubevirt-ccm" }}
{{- $inFleet := .Values.cloudProvider.profile }}
{{- if and .Values.workers.zones (not $inFleet) (not (and $ccm (include "kubevirt-ccm.admits" $ccm))) }}
{{- fail "workers.zones needs cloudProvider.profile, or cloudProvider.enabled with kubevirt-ccm.admission.enabled: CAPK ignores a failureDomain" }}
{{- end }}
{{- if and .Values.cloudProvider.externalKubelet (not $inFleet) }}
{{- if not $ccm }}
{{- fail "cloudProvider.externalKubelet needs cloudProvider.enabled or cloudProvider.profile: nothing else would clear the workers' taint" }}
{{- end }}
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
{{- $workers := .Values.workers }}
{{- if gt (int ($workers.autoscaling).min) (int ($workers.autoscaling).max) }}
{{- fail "workers.autoscaling: min is above max" }}
{{- end }}
{{- range $zone := $workers.zones | default (list "") }}
---
apiVersion: cluster.x-k8s.io/{{ include "tenant-cluster.clusterAPI" $ }}
kind: MachineDeployment
metadata:
  name: {{ list $.Release.Name "workers" ($zone | lower | replace "_" "-") | compact | join "-" | quote }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- with $workers.autoscaling }}
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: {{ quote .min }}
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: {{ quote .max }}
    {{- /* An empty pool has no Node to learn these from. */}}
    capacity.cluster-autoscaler.kubernetes.io/cpu: {{ quote $workers.cores }}
    capacity.cluster-autoscaler.kubernetes.io/memory: {{ quote $workers.memory }}
    {{- if $zone }}
    capacity.cluster-autoscaler.kubernetes.io/labels: topology.kubernetes.io/zone={{ $zone }}{{ with $workers.region }},topology.kubernetes.io/region={{ . }}{{ end }}
    {{- end }}
  {{- end }}
spec:
  clusterName: {{ $.Release.Name | quote }}
  {{- if not $workers.autoscaling }}
  replicas: {{ $workers.replicas }}
  {{- end }}
  selector:
    matchLabels: {}
  template:
    spec:
      clusterName: {{ $.Release.Name | quote }}
      version: {{ $.Values.kubernetesVersion | quote }}
      {{- with $zone }}
      failureDomain: {{ quote . }}
      {{- end }}
      bootstrap:
        configRef:
          {{- $refs.bootstrap | nindent 10 }}
      infrastructureRef:
        {{- $refs.machine | nindent 8 }}
{{- end }}
