{{/* Each expression selects this release's job. Every replica reports the same Nodes, hence max. */}}
{{- define "kubevirt-ccm.alerts" }}
{{- $job := printf "{job=%q}" (include "kubevirt-ccm.job" .) }}
{{- $contact := printf "kubevirt_ccm_informer_last_contact_timestamp_seconds%s" $job }}
{{- $nodeContact := printf "kubevirt_ccm_informer_last_contact_timestamp_seconds{job=%q,api=\"tenant\",resource=\"nodes\"}" (include "kubevirt-ccm.job" .) }}
KubeVirtCCMNodeUninitialized:
  expr: max by (reason) (kubevirt_ccm_longest_wait_seconds{{ $job }})
  summary: A Node is waiting for its uninitialized taint to be cleared.
  description: {{ `A Node has run no workload for {{ $value | humanizeDuration }}. The reason is {{ $labels.reason }}.` }}
{{- /* A gauge, because increase() of the histogram misses whatever was cleared before the first scrape. */}}
KubeVirtCCMTaintClearingSlow:
  expr: max(kubevirt_ccm_slowest_taint_removal_seconds{{ $job }})
  summary: Clearing the uninitialized taint took longer than its objective.
  description: {{ `The slowest Node of the last 15 minutes waited {{ $value | humanizeDuration }}.` }}
KubeVirtCCMDown:
  expr: absent(kubevirt_ccm_build_info{{ $job }})
  summary: No replica of the cloud controller reports.
  description: New Nodes may be keeping their uninitialized taint, and no other alert of this release can fire.
{{- /* Ages are taken at the scrape: time() would add the sample's own age, up to a whole scrape interval. */}}
KubeVirtCCMNodesUnwatched:
  expr: min(timestamp({{ $nodeContact }}) - {{ $nodeContact }})
  summary: No replica of the cloud controller can watch the tenant's Nodes.
  description: {{ `For {{ $value | humanizeDuration }}, no new Node has been seen or had its taint cleared.` }}
KubeVirtCCMNoLeader:
  expr: max(leader_election_master_status{{ $job }}) == 0
  summary: No replica of the cloud controller holds the Lease.
  description: Zones, Node deletions, drains and load balancers are not being kept up to date.
KubeVirtCCMAPIServerOutOfContact:
  expr: max by (api) (timestamp({{ $contact }}) - {{ $contact }})
  summary: The cloud controller cannot watch an API server.
  description: {{ `A watch on the {{ $labels.api }} API server has been out of contact for {{ $value | humanizeDuration }}.` }}
KubeVirtCCMTopologyDrift:
  expr: max(kubevirt_ccm_topology_drift_nodes{{ $job }})
  summary: Node labels do not match the hosts.
  description: {{ `The labels of {{ $value }} Node(s) do not say where their VMs run.` }}
KubeVirtCCMDeletionsHeld:
  expr: max(kubevirt_ccm_node_deletions_held{{ $job }})
  summary: Nodes without a VM are being kept.
  description: {{ `No Node matches a VMI, so {{ $value }} NotReady Node(s) are not deleted. The namespace may be wrong.` }}
KubeVirtCCMDrainBlocked:
  expr: max(kubevirt_ccm_drains_blocked{{ $job }})
  summary: Pods in the tenant are holding up a host's drain.
  description: {{ `Evictions are being refused on {{ $value }} Node(s).` }}
{{- end }}

{{- if and (include "kubevirt-ccm.installed" .) .Values.alerts.enabled }}
{{- $victoria := eq .Values.alerts.operator "victoriametrics" }}
{{- $scope := dict "namespace" .Release.Namespace "job" (include "kubevirt-ccm.job" .) "tenant_cluster" (include "kubevirt-ccm.clusterName" .) }}
{{- $rules := list }}
{{- range $name, $alert := include "kubevirt-ccm.alerts" . | fromYaml }}
  {{- $settings := get $.Values.alerts.rules $name | default dict }}
  {{- if $settings.enabled }}
    {{- $expr := $alert.expr }}
    {{- if hasKey $settings "threshold" }}{{ $expr = printf "%s > %v" $expr $settings.threshold }}{{ end }}
    {{- $annotations := pick $alert "summary" "description" }}
    {{- with $.Values.alerts.runbookURL }}{{ $_ := set $annotations "runbook_url" (printf "%s#%s" . (lower $name)) }}{{ end }}
    {{- $labels := merge (dict "severity" $settings.severity) $scope ($.Values.alerts.ruleLabels | default dict) }}
    {{- $rules = append $rules (dict "alert" $name "expr" $expr "for" $settings.for "labels" $labels "annotations" $annotations) }}
  {{- end }}
{{- end }}
apiVersion: {{ ternary "operator.victoriametrics.com/v1beta1" "monitoring.coreos.com/v1" $victoria }}
kind: {{ ternary "VMRule" "PrometheusRule" $victoria }}
metadata:
  {{- include "kubevirt-ccm.metadataWith" (list . .Values.alerts.labels) | nindent 2 }}
spec:
  groups:
    - name: {{ include "kubevirt-ccm.job" . | quote }}
      rules:
        {{- toYaml $rules | nindent 8 }}
{{- end }}
