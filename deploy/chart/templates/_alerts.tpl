{{/*
Every alert, for one job or, with none, for all tenants. Takes job and rules, the settings by alert.
Every replica reports the same Nodes, hence max.
*/}}
{{- define "kubevirt-ccm.alerts" }}
{{- $tenant := "tenant_namespace, tenant_cluster" }}
{{- $only := "" }}
{{- $also := "" }}
{{- $keep := "" }}
{{- $by := "" }}
{{- if .job }}
  {{- $only = printf "{job=%q}" .job }}
  {{- $also = printf "job=%q," .job }}
{{- else }}
  {{- $keep = printf "namespace, job, %s, " $tenant }}
  {{- $by = printf " by (namespace, job, %s) " $tenant }}
{{- end }}
{{- $contact := printf "kubevirt_ccm_informer_last_contact_timestamp_seconds%s" $only }}
{{- $nodeContact := printf "kubevirt_ccm_informer_last_contact_timestamp_seconds{%sapi=\"tenant\",resource=\"nodes\"}" $also }}
KubeVirtCCMNodeUninitialized:
  expr: max by ({{ $keep }}reason) (kubevirt_ccm_longest_wait_seconds{{ $only }})
  summary: A Node is waiting for its uninitialized taint to be cleared.
  description: {{ `A Node has run no workload for {{ $value | humanizeDuration }}. The reason is {{ $labels.reason }}.` }}
{{- /* A gauge, because increase() of the histogram misses whatever was cleared before the first scrape. */}}
KubeVirtCCMTaintClearingSlow:
  expr: max{{ $by }}(kubevirt_ccm_slowest_taint_removal_seconds{{ $only }})
  summary: Clearing the uninitialized taint took longer than its objective.
  description: {{ `The slowest Node of the last 15 minutes waited {{ $value | humanizeDuration }}.` }}
KubeVirtCCMDown:
  {{- $within := dig "KubeVirtCCMDown" "seenWithin" "" .rules }}
  {{- if and .job (not $within) }}
  expr: absent(kubevirt_ccm_build_info{{ $only }})
  {{- else if .job }}
  {{- /* absent() would also fire in a storage that never held the job. This needs a past sample, or a target. */}}
  expr: >-
    max(max_over_time(kubevirt_ccm_build_info{{ $only }}[{{ $within }}]) or up{{ $only }})
    unless on () kubevirt_ccm_build_info{{ $only }}
  {{- else }}
  {{- /* These rules outlive a tenant's release. So they excuse one that moved to the fleet, or was uninstalled. */}}
  {{- $deployments := `kube_deployment_created{deployment!~".*kubevirt-ccm-fleet.*"}` }}
  expr: >-
    max{{ $by }}(max_over_time(kubevirt_ccm_build_info[{{ $within | required "KubeVirtCCMDown needs seenWithin" }}])
    or up{app_kubernetes_io_name=~"kubevirt-ccm(-fleet)?"})
    unless on (job) kubevirt_ccm_build_info
    unless on ({{ $tenant }}) kubevirt_ccm_fleet_tenant{state=~"Serving|Paused"}
    unless on (job) (label_join(max by (namespace, deployment) (max_over_time({{ $deployments }}[{{ $within }}]))
    unless on (namespace, deployment) kube_deployment_created, "job", "/", "namespace", "deployment")
    and on () kube_deployment_created)
  {{- end }}
  summary: No replica of the cloud controller reports.
  description: New Nodes may be keeping their uninitialized taint, and no other alert of this release can fire.
{{- /* Ages are taken at the scrape: time() would add the sample's own age, up to a whole scrape interval. */}}
KubeVirtCCMNodesUnwatched:
  expr: min{{ $by }}(timestamp({{ $nodeContact }}) - {{ $nodeContact }})
  summary: No replica of the cloud controller can watch the tenant's Nodes.
  description: {{ `For {{ $value | humanizeDuration }}, no new Node has been seen or had its taint cleared.` }}
KubeVirtCCMNoLeader:
  {{- if .job }}
  expr: max(leader_election_master_status{{ $only }}) == 0
  {{- else }}
  {{- /* Other programs have this metric too. And while a tenant moves, its leader may be in another job. */}}
  expr: >-
    max{{ $by }}(leader_election_master_status and on (job) kubevirt_ccm_build_info) == 0
    unless on ({{ $tenant }}) (leader_election_master_status == 1 and on (job) kubevirt_ccm_build_info)
  {{- end }}
  summary: No replica of the cloud controller holds the Lease.
  description: Zones, Node deletions, drains and load balancers are not being kept up to date.
KubeVirtCCMAPIServerOutOfContact:
  expr: max by ({{ $keep }}api) (timestamp({{ $contact }}) - {{ $contact }})
  summary: The cloud controller cannot watch an API server.
  description: {{ `A watch on the {{ $labels.api }} API server has been out of contact for {{ $value | humanizeDuration }}.` }}
KubeVirtCCMTopologyDrift:
  expr: max{{ $by }}(kubevirt_ccm_topology_drift_nodes{{ $only }})
  summary: Node labels do not match the hosts.
  description: {{ `The labels of {{ $value }} Node(s) do not say where their VMs run.` }}
KubeVirtCCMDeletionsHeld:
  expr: max{{ $by }}(kubevirt_ccm_node_deletions_held{{ $only }})
  summary: Nodes without a VM are being kept.
  description: {{ `No Node matches a VMI, so {{ $value }} NotReady Node(s) are not deleted. The namespace may be wrong.` }}
KubeVirtCCMDrainBlocked:
  expr: max{{ $by }}({ {{- $also }}__name__=~"kubevirt_ccm_(drains_blocked|held_evictions)"})
  summary: The tenant is holding up a host's drain.
  description: {{ `At least {{ $value }} VM(s) cannot leave their host yet.` }}
KubeVirtCCMLauncherPodsUnplaced:
  expr: max{{ $by }}(kubevirt_ccm_unplaced_launcher_pods{{ $only }})
  summary: VMs are starting or moving without the placement webhook.
  description: {{ `In the last hour, {{ $value }} launcher Pod(s) got past it.` }}
KubeVirtCCMLoadBalancerPending:
  expr: max{{ $by }}(kubevirt_ccm_load_balancers{ {{- $also }}state="pending"})
  summary: LoadBalancer Services have no address.
  description: {{ `The infra cluster has given no address to {{ $value }} Service(s) of the tenant.` }}
{{- /* By each worker's own time, so that restarts one after another never add up. The reasons left out have alerts. */}}
KubeVirtCCMTenantDegraded:
  expr: >-
    max by ({{ $keep }}reason) (kubevirt_ccm_longest_problem_seconds{
    {{- $also }}reason!~"NodeUninitialized|WorkloadsStranded|LoadBalancerPending"})
  summary: A tenant's worker is down, or its Service gets no traffic.
  description: {{ `This has lasted for {{ $value | humanizeDuration }}. The reason is {{ $labels.reason }}.` }}
{{- /* By name and not as a sum, which would be empty if one of the two were missing. */}}
KubeVirtCCMWorkloadsStranded:
  expr: max{{ $by }}({ {{- $also }}__name__=~"kubevirt_ccm_stranded_(pods|volumes)"})
  summary: Pods or volumes no longer fit where their Node runs.
  description: {{ `A VM has moved, and at least {{ $value }} Pod(s) or volume(s) cannot start there again.` }}
{{- if not .job }}
{{- /* Its Deployment is there and silent; or it runs, and launcher Pods show that API servers get no answer. */}}
KubeVirtCCMDrainsUnprotected:
  expr: >-
    (max by (namespace, job) (last_over_time(kubevirt_ccm_eviction_webhook_fails_open[1d])) == 1
    and on (job) (up or label_join(kube_deployment_created, "job", "/", "namespace", "deployment"))
    unless on (job) kubevirt_ccm_build_info)
    or (max by (namespace, job) (kubevirt_ccm_eviction_webhook_fails_open) == 1
    and on (job) kubevirt_ccm_unplaced_launcher_pods > 0)
  summary: The eviction webhook does not answer, and fails open.
  description: A drain of a host now stops or moves VMs with no regard for their tenants.
{{- /* Each shard says OtherShard of the others' Clusters, so that is the reason only where there is no other. */}}
KubeVirtCCMTenantUnserved:
  {{- $fine := dig "KubeVirtCCMTenantUnserved" "ignoreReasons" list .rules | concat (list "Serving" "Paused") }}
  {{- /* A tenant that keeps breaking down is Serving during each new try, which must not start the wait again. */}}
  {{- $breakdowns := list }}
  {{- range list "TenantSuspended" "TenantFailed" }}{{ if not (has . $fine) }}{{ $breakdowns = append $breakdowns . }}{{ end }}{{ end }}
  {{- $broken := printf "max_over_time(kubevirt_ccm_fleet_tenant{state=~%q}[5m])" (join "|" $breakdowns) }}
  expr: >-
    max by (namespace, {{ $tenant }}, profile, reason) (label_replace(
    {{ $broken }}
    or ignoring (state) kubevirt_ccm_fleet_tenant{state!="OtherShard"} or on ({{ $tenant }}) kubevirt_ccm_fleet_tenant,
    "reason", "$1", "state", "(.+)"))
    unless on ({{ $tenant }}) (kubevirt_ccm_fleet_tenant{state=~"{{ join "|" $fine }}"}
    unless ignoring (state) {{ $broken }})
  summary: No shard of the fleet serves a labelled Cluster.
  description: {{ `New Nodes of {{ $labels.tenant_namespace }}/{{ $labels.tenant_cluster }} keep their taint. The reason is {{ $labels.reason }}.` }}
{{- end }}
{{- end }}

{{/* The rule object, from root's value alerts. For one release's own rules it also takes job, and labels for each. */}}
{{- define "kubevirt-ccm.rules" }}
{{- $values := .root.Values.alerts }}
{{- $victoria := eq $values.operator "victoriametrics" }}
{{- $rules := list }}
{{- range $name, $alert := include "kubevirt-ccm.alerts" (dict "job" .job "rules" $values.rules) | fromYaml }}
  {{- $settings := get $values.rules $name | default dict }}
  {{- if $settings.enabled }}
    {{- $expr := $alert.expr }}
    {{- if hasKey $settings "threshold" }}{{ $expr = printf "%s > %v" $expr $settings.threshold }}{{ end }}
    {{- $annotations := pick $alert "summary" "description" }}
    {{- with $values.runbookURL }}{{ $_ := set $annotations "runbook_url" (printf "%s#%s" . (lower $name)) }}{{ end }}
    {{- $labels := merge (dict "severity" $settings.severity) ($.labels | default dict) ($values.ruleLabels | default dict) }}
    {{- $rules = append $rules (dict "alert" $name "expr" $expr "for" $settings.for "labels" $labels "annotations" $annotations) }}
  {{- end }}
{{- end }}
apiVersion: {{ ternary "operator.victoriametrics.com/v1beta1" "monitoring.coreos.com/v1" $victoria }}
kind: {{ ternary "VMRule" "PrometheusRule" $victoria }}
metadata:
  {{- include "kubevirt-ccm.metadataWith" (list .root $values.labels) | nindent 2 }}
spec:
  groups:
    - name: {{ .job | default "kubevirt-ccm" | quote }}
      rules:
        {{- toYaml $rules | nindent 8 }}
{{- end }}
