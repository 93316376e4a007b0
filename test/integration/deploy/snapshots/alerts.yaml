apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  labels:
    app.kubernetes.io/instance: blue
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: kubevirt-ccm
    release: monitoring
  name: blue-kubevirt-ccm
  namespace: tenant-blue
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: kubevirt-ccm
      app.kubernetes.io/instance: blue
  podMetricsEndpoints:
    - port: metrics
      interval: 30s
      relabelings:
        - action: replace
          targetLabel: app_kubernetes_io_name
          replacement: kubevirt-ccm
        - action: replace
          targetLabel: job
          replacement: tenant-blue/blue-kubevirt-ccm
        - action: replace
          targetLabel: tenant_cluster
          replacement: blue
        - action: replace
          targetLabel: tenant_namespace
          replacement: tenant-blue
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  labels:
    app.kubernetes.io/instance: blue
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: kubevirt-ccm
    release: monitoring
  name: blue-kubevirt-ccm
  namespace: tenant-blue
spec:
  groups:
    - name: tenant-blue/blue-kubevirt-ccm
      rules:
        - alert: KubeVirtCCMAPIServerOutOfContact
          annotations:
            description: A watch on the {{ $labels.api }} API server has been out of contact for {{ $value | humanizeDuration }}.
            summary: The cloud controller cannot watch an API server.
          expr: max by (api) (timestamp(kubevirt_ccm_informer_last_contact_timestamp_seconds{job="tenant-blue/blue-kubevirt-ccm"}) - kubevirt_ccm_informer_last_contact_timestamp_seconds{job="tenant-blue/blue-kubevirt-ccm"}) > 60
          for: 5m
          labels:
            job: tenant-blue/blue-kubevirt-ccm
            namespace: tenant-blue
            severity: warning
            tenant_cluster: blue
        - alert: KubeVirtCCMDeletionsHeld
          annotations:
            description: No Node matches a VMI, so {{ $value }} NotReady Node(s) are not deleted. The namespace may be wrong.
            summary: Nodes without a VM are being kept.
          expr: max(kubevirt_ccm_node_deletions_held{job="tenant-blue/blue-kubevirt-ccm"}) > 0
          for: 15m
          labels:
            job: tenant-blue/blue-kubevirt-ccm
            namespace: tenant-blue
            severity: warning
            tenant_cluster: blue
        - alert: KubeVirtCCMDown
          annotations:
            description: New Nodes may be keeping their uninitialized taint, and no other alert of this release can fire.
            summary: No replica of the cloud controller reports.
          expr: absent(kubevirt_ccm_build_info{job="tenant-blue/blue-kubevirt-ccm"})
          for: 5m
          labels:
            job: tenant-blue/blue-kubevirt-ccm
            namespace: tenant-blue
            severity: critical
            tenant_cluster: blue
        - alert: KubeVirtCCMDrainBlocked
          annotations:
            description: At least {{ $value }} VM(s) cannot leave their host yet.
            summary: The tenant is holding up a host's drain.
          expr: max({job="tenant-blue/blue-kubevirt-ccm",__name__=~"kubevirt_ccm_(drains_blocked|held_evictions)"}) > 0
          for: 15m
          labels:
            job: tenant-blue/blue-kubevirt-ccm
            namespace: tenant-blue
            severity: warning
            tenant_cluster: blue
        - alert: KubeVirtCCMLauncherPodsUnplaced
          annotations:
            description: In the last hour, {{ $value }} launcher Pod(s) got past it.
            summary: VMs are starting or moving without the placement webhook.
          expr: max(kubevirt_ccm_unplaced_launcher_pods{job="tenant-blue/blue-kubevirt-ccm"}) > 0
          for: 1m
          labels:
            job: tenant-blue/blue-kubevirt-ccm
            namespace: tenant-blue
            severity: warning
            tenant_cluster: blue
        - alert: KubeVirtCCMLoadBalancerPending
          annotations:
            description: The infra cluster has given no address to {{ $value }} Service(s) of the tenant.
            summary: LoadBalancer Services have no address.
          expr: max(kubevirt_ccm_load_balancers{job="tenant-blue/blue-kubevirt-ccm",state="pending"}) > 0
          for: 15m
          labels:
            job: tenant-blue/blue-kubevirt-ccm
            namespace: tenant-blue
            severity: warning
            tenant_cluster: blue
        - alert: KubeVirtCCMNoLeader
          annotations:
            description: Zones, Node deletions, drains and load balancers are not being kept up to date.
            summary: No replica of the cloud controller holds the Lease.
          expr: max(leader_election_master_status{job="tenant-blue/blue-kubevirt-ccm"}) == 0
          for: 5m
          labels:
            job: tenant-blue/blue-kubevirt-ccm
            namespace: tenant-blue
            severity: warning
            tenant_cluster: blue
        - alert: KubeVirtCCMNodeUninitialized
          annotations:
            description: A Node has run no workload for {{ $value | humanizeDuration }}. The reason is {{ $labels.reason }}.
            summary: A Node is waiting for its uninitialized taint to be cleared.
          expr: max by (reason) (kubevirt_ccm_longest_wait_seconds{job="tenant-blue/blue-kubevirt-ccm"}) > 120
          for: 0s
          labels:
            job: tenant-blue/blue-kubevirt-ccm
            namespace: tenant-blue
            severity: critical
            tenant_cluster: blue
        - alert: KubeVirtCCMNodesUnwatched
          annotations:
            description: For {{ $value | humanizeDuration }}, no new Node has been seen or had its taint cleared.
            summary: No replica of the cloud controller can watch the tenant's Nodes.
          expr: min(timestamp(kubevirt_ccm_informer_last_contact_timestamp_seconds{job="tenant-blue/blue-kubevirt-ccm",api="tenant",resource="nodes"}) - kubevirt_ccm_informer_last_contact_timestamp_seconds{job="tenant-blue/blue-kubevirt-ccm",api="tenant",resource="nodes"}) > 60
          for: 5m
          labels:
            job: tenant-blue/blue-kubevirt-ccm
            namespace: tenant-blue
            severity: critical
            tenant_cluster: blue
        - alert: KubeVirtCCMTaintClearingSlow
          annotations:
            description: The slowest Node of the last 15 minutes waited {{ $value | humanizeDuration }}.
            summary: Clearing the uninitialized taint took longer than its objective.
          expr: max(kubevirt_ccm_slowest_taint_removal_seconds{job="tenant-blue/blue-kubevirt-ccm"}) > 10
          for: 0s
          labels:
            job: tenant-blue/blue-kubevirt-ccm
            namespace: tenant-blue
            severity: warning
            tenant_cluster: blue
        - alert: KubeVirtCCMTenantDegraded
          annotations:
            description: This has lasted for {{ $value | humanizeDuration }}. The reason is {{ $labels.reason }}.
            summary: A tenant's worker is down, or its Service gets no traffic.
          expr: max by (reason) (kubevirt_ccm_longest_problem_seconds{job="tenant-blue/blue-kubevirt-ccm",reason!~"NodeUninitialized|WorkloadsStranded|LoadBalancerPending"}) > 600
          for: 0s
          labels:
            job: tenant-blue/blue-kubevirt-ccm
            namespace: tenant-blue
            severity: warning
            tenant_cluster: blue
        - alert: KubeVirtCCMTopologyDrift
          annotations:
            description: The labels of {{ $value }} Node(s) do not say where their VMs run.
            summary: Node labels do not match the hosts.
          expr: max(kubevirt_ccm_topology_drift_nodes{job="tenant-blue/blue-kubevirt-ccm"}) > 0
          for: 15m
          labels:
            job: tenant-blue/blue-kubevirt-ccm
            namespace: tenant-blue
            severity: warning
            tenant_cluster: blue
        - alert: KubeVirtCCMWorkloadsStranded
          annotations:
            description: A VM has moved, and at least {{ $value }} Pod(s) or volume(s) cannot start there again.
            summary: Pods or volumes no longer fit where their Node runs.
          expr: max({job="tenant-blue/blue-kubevirt-ccm",__name__=~"kubevirt_ccm_stranded_(pods|volumes)"}) > 0
          for: 5m
          labels:
            job: tenant-blue/blue-kubevirt-ccm
            namespace: tenant-blue
            severity: warning
            tenant_cluster: blue
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMPodScrape
metadata:
  labels:
    app.kubernetes.io/instance: blue
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: kubevirt-ccm
    release: monitoring
  name: blue-kubevirt-ccm
  namespace: tenant-blue
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: kubevirt-ccm
      app.kubernetes.io/instance: blue
  podMetricsEndpoints:
    - port: metrics
      interval: 30s
      relabelConfigs:
        - action: replace
          targetLabel: app_kubernetes_io_name
          replacement: kubevirt-ccm
        - action: replace
          targetLabel: job
          replacement: tenant-blue/blue-kubevirt-ccm
        - action: replace
          targetLabel: tenant_cluster
          replacement: blue
        - action: replace
          targetLabel: tenant_namespace
          replacement: tenant-blue
