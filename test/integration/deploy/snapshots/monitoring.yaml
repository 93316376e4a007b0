apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  labels:
    app.kubernetes.io/instance: kubevirt-ccm-monitoring
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: kubevirt-ccm-monitoring
  name: kubevirt-ccm-monitoring
  namespace: monitoring
spec:
  groups:
    - name: kubevirt-ccm
      rules:
        - alert: KubeVirtCCMAPIServerOutOfContact
          annotations:
            description: A watch on the {{ $labels.api }} API server has been out of contact for {{ $value | humanizeDuration }}.
            summary: The cloud controller cannot watch an API server.
          expr: max by (namespace, job, tenant_namespace, tenant_cluster, api) (timestamp(kubevirt_ccm_informer_last_contact_timestamp_seconds) - kubevirt_ccm_informer_last_contact_timestamp_seconds) > 60
          for: 5m
          labels:
            severity: warning
        - alert: KubeVirtCCMDeletionsHeld
          annotations:
            description: No Node matches a VMI, so {{ $value }} NotReady Node(s) are not deleted. The namespace may be wrong.
            summary: Nodes without a VM are being kept.
          expr: max by (namespace, job, tenant_namespace, tenant_cluster) (kubevirt_ccm_node_deletions_held) > 0
          for: 15m
          labels:
            severity: warning
        - alert: KubeVirtCCMDown
          annotations:
            description: New Nodes may be keeping their uninitialized taint, and no other alert of this release can fire.
            summary: No replica of the cloud controller reports.
          expr: max by (namespace, job, tenant_namespace, tenant_cluster) (max_over_time(kubevirt_ccm_build_info[1h]) or up{app_kubernetes_io_name=~"kubevirt-ccm(-fleet)?"}) unless on (job) kubevirt_ccm_build_info unless on (tenant_namespace, tenant_cluster) kubevirt_ccm_fleet_tenant{state=~"Serving|Paused"} unless on (job) (label_join(max by (namespace, deployment) (max_over_time(kube_deployment_created{deployment!~".*kubevirt-ccm-fleet.*"}[1h])) unless on (namespace, deployment) kube_deployment_created, "job", "/", "namespace", "deployment") and on () kube_deployment_created)
          for: 5m
          labels:
            severity: critical
        - alert: KubeVirtCCMDrainBlocked
          annotations:
            description: At least {{ $value }} VM(s) cannot leave their host yet.
            summary: The tenant is holding up a host's drain.
          expr: max by (namespace, job, tenant_namespace, tenant_cluster) ({__name__=~"kubevirt_ccm_(drains_blocked|held_evictions)"}) > 0
          for: 15m
          labels:
            severity: warning
        - alert: KubeVirtCCMDrainsUnprotected
          annotations:
            description: A drain of a host now stops or moves VMs with no regard for their tenants.
            summary: The eviction webhook does not answer, and fails open.
          expr: (max by (namespace, job) (last_over_time(kubevirt_ccm_eviction_webhook_fails_open[1d])) == 1 and on (job) (up or label_join(kube_deployment_created, "job", "/", "namespace", "deployment")) unless on (job) kubevirt_ccm_build_info) or (max by (namespace, job) (kubevirt_ccm_eviction_webhook_fails_open) == 1 and on (job) kubevirt_ccm_unplaced_launcher_pods > 0)
          for: 2m
          labels:
            severity: warning
        - alert: KubeVirtCCMLauncherPodsUnplaced
          annotations:
            description: In the last hour, {{ $value }} launcher Pod(s) got past it.
            summary: VMs are starting or moving without the placement webhook.
          expr: max by (namespace, job, tenant_namespace, tenant_cluster) (kubevirt_ccm_unplaced_launcher_pods) > 0
          for: 1m
          labels:
            severity: warning
        - alert: KubeVirtCCMLoadBalancerPending
          annotations:
            description: The infra cluster has given no address to {{ $value }} Service(s) of the tenant.
            summary: LoadBalancer Services have no address.
          expr: max by (namespace, job, tenant_namespace, tenant_cluster) (kubevirt_ccm_load_balancers{state="pending"}) > 0
          for: 15m
          labels:
            severity: warning
        - alert: KubeVirtCCMNoLeader
          annotations:
            description: Zones, Node deletions, drains and load balancers are not being kept up to date.
            summary: No replica of the cloud controller holds the Lease.
          expr: max by (namespace, job, tenant_namespace, tenant_cluster) (leader_election_master_status and on (job) kubevirt_ccm_build_info) == 0 unless on (tenant_namespace, tenant_cluster) (leader_election_master_status == 1 and on (job) kubevirt_ccm_build_info)
          for: 5m
          labels:
            severity: warning
        - alert: KubeVirtCCMNodeUninitialized
          annotations:
            description: A Node has run no workload for {{ $value | humanizeDuration }}. The reason is {{ $labels.reason }}.
            summary: A Node is waiting for its uninitialized taint to be cleared.
          expr: max by (namespace, job, tenant_namespace, tenant_cluster, reason) (kubevirt_ccm_longest_wait_seconds) > 120
          for: 0s
          labels:
            severity: critical
        - alert: KubeVirtCCMNodesUnwatched
          annotations:
            description: For {{ $value | humanizeDuration }}, no new Node has been seen or had its taint cleared.
            summary: No replica of the cloud controller can watch the tenant's Nodes.
          expr: min by (namespace, job, tenant_namespace, tenant_cluster) (timestamp(kubevirt_ccm_informer_last_contact_timestamp_seconds{api="tenant",resource="nodes"}) - kubevirt_ccm_informer_last_contact_timestamp_seconds{api="tenant",resource="nodes"}) > 60
          for: 5m
          labels:
            severity: critical
        - alert: KubeVirtCCMTaintClearingSlow
          annotations:
            description: The slowest Node of the last 15 minutes waited {{ $value | humanizeDuration }}.
            summary: Clearing the uninitialized taint took longer than its objective.
          expr: max by (namespace, job, tenant_namespace, tenant_cluster) (kubevirt_ccm_slowest_taint_removal_seconds) > 10
          for: 0s
          labels:
            severity: warning
        - alert: KubeVirtCCMTenantDegraded
          annotations:
            description: This has lasted for {{ $value | humanizeDuration }}. The reason is {{ $labels.reason }}.
            summary: A tenant's worker is down, or its Service gets no traffic.
          expr: max by (namespace, job, tenant_namespace, tenant_cluster, reason) (kubevirt_ccm_longest_problem_seconds{reason!~"NodeUninitialized|WorkloadsStranded|LoadBalancerPending"}) > 600
          for: 0s
          labels:
            severity: warning
        - alert: KubeVirtCCMTenantUnserved
          annotations:
            description: New Nodes of {{ $labels.tenant_namespace }}/{{ $labels.tenant_cluster }} keep their taint. The reason is {{ $labels.reason }}.
            summary: No shard of the fleet serves a labelled Cluster.
          expr: max by (namespace, tenant_namespace, tenant_cluster, profile, reason) (label_replace( max_over_time(kubevirt_ccm_fleet_tenant{state=~"TenantSuspended|TenantFailed"}[5m]) or ignoring (state) kubevirt_ccm_fleet_tenant{state!="OtherShard"} or on (tenant_namespace, tenant_cluster) kubevirt_ccm_fleet_tenant, "reason", "$1", "state", "(.+)")) unless on (tenant_namespace, tenant_cluster) (kubevirt_ccm_fleet_tenant{state=~"Serving|Paused"} unless ignoring (state) max_over_time(kubevirt_ccm_fleet_tenant{state=~"TenantSuspended|TenantFailed"}[5m]))
          for: 15m
          labels:
            severity: warning
        - alert: KubeVirtCCMTopologyDrift
          annotations:
            description: The labels of {{ $value }} Node(s) do not say where their VMs run.
            summary: Node labels do not match the hosts.
          expr: max by (namespace, job, tenant_namespace, tenant_cluster) (kubevirt_ccm_topology_drift_nodes) > 0
          for: 15m
          labels:
            severity: warning
        - alert: KubeVirtCCMWorkloadsStranded
          annotations:
            description: A VM has moved, and at least {{ $value }} Pod(s) or volume(s) cannot start there again.
            summary: Pods or volumes no longer fit where their Node runs.
          expr: max by (namespace, job, tenant_namespace, tenant_cluster) ({__name__=~"kubevirt_ccm_stranded_(pods|volumes)"}) > 0
          for: 5m
          labels:
            severity: warning
