# Cases in the format of `promtool test rules`, for the release blue in the namespace t. rules.test.ts runs them.
# Another tenant, red, must neither mask nor set off blue's alerts.
tests:
  - name: a Node waits, seen by both replicas, until its VMI arrives
    interval: 1m
    input_series:
      - series: kubevirt_ccm_longest_wait_seconds{job="t/blue-kubevirt-ccm",pod="a",reason="VMINotFound"}
        values: 0+60x3 0
      - series: kubevirt_ccm_longest_wait_seconds{job="t/blue-kubevirt-ccm",pod="b",reason="VMINotFound"}
        values: 0+60x3 0
      - series: kubevirt_ccm_longest_wait_seconds{job="t/red-kubevirt-ccm",reason="WriteFailed"}
        values: 900x4
    alert_rule_test:
      - { alertname: KubeVirtCCMNodeUninitialized, eval_time: 2m }
      - alertname: KubeVirtCCMNodeUninitialized
        eval_time: 3m
        exp_alerts:
          - exp_labels:
              { namespace: t, job: t/blue-kubevirt-ccm, tenant_cluster: blue, severity: critical, reason: VMINotFound }
            exp_annotations:
              summary: A Node is waiting for its uninitialized taint to be cleared.
              description: A Node has run no workload for 3m 0s. The reason is VMINotFound.
      - { alertname: KubeVirtCCMNodeUninitialized, eval_time: 4m }

  - name: one join an hour, of which the second is slow
    interval: 1m
    input_series:
      - series: kubevirt_ccm_slowest_taint_removal_seconds{job="t/blue-kubevirt-ccm"}
        values: 1x14 0x44 45x14 0x5
      - series: kubevirt_ccm_slowest_taint_removal_seconds{job="t/red-kubevirt-ccm"}
        values: 99x80
    alert_rule_test:
      - { alertname: KubeVirtCCMTaintClearingSlow, eval_time: 10m }
      - alertname: KubeVirtCCMTaintClearingSlow
        eval_time: 60m
        exp_alerts: &slow
          - exp_labels: &warning { namespace: t, job: t/blue-kubevirt-ccm, tenant_cluster: blue, severity: warning }
            exp_annotations:
              summary: Clearing the uninitialized taint took longer than its objective.
              description: The slowest Node of the last 15 minutes waited 45s.
      - { alertname: KubeVirtCCMTaintClearingSlow, eval_time: 76m }

  - name: a new process cleared a backlog before its first scrape
    interval: 1m
    input_series:
      - series: kubevirt_ccm_slowest_taint_removal_seconds{job="t/blue-kubevirt-ccm"}
        values: _ _ 45
    alert_rule_test:
      - { alertname: KubeVirtCCMTaintClearingSlow, eval_time: 2m, exp_alerts: *slow }

  - name: one replica stops reporting, then the other
    interval: 1m
    input_series:
      - series: kubevirt_ccm_build_info{job="t/blue-kubevirt-ccm",pod="a"}
        values: 1 stale
      - series: kubevirt_ccm_build_info{job="t/blue-kubevirt-ccm",pod="b"}
        values: 1x9 stale
      - series: kubevirt_ccm_build_info{job="t/red-kubevirt-ccm"}
        values: 1x20
    alert_rule_test:
      - { alertname: KubeVirtCCMDown, eval_time: 14m }
      - alertname: KubeVirtCCMDown
        eval_time: 15m
        exp_alerts: &down
          - exp_labels: { namespace: t, job: t/blue-kubevirt-ccm, tenant_cluster: blue, severity: critical }
            exp_annotations:
              summary: No replica of the cloud controller reports.
              description:
                New Nodes may be keeping their uninitialized taint, and no other alert of this release can fire.

  - name: no replica ever started
    interval: 1m
    alert_rule_test:
      - { alertname: KubeVirtCCMDown, eval_time: 5m, exp_alerts: *down }
      - { alertname: KubeVirtCCMNoLeader, eval_time: 10m }

  - name: the leader loses the Lease, and the standby does not take it
    interval: 1m
    input_series:
      - series: leader_election_master_status{job="t/blue-kubevirt-ccm",pod="a"}
        values: 1x9 0x9
      - series: leader_election_master_status{job="t/blue-kubevirt-ccm",pod="b"}
        values: 0x19
      - series: leader_election_master_status{job="t/red-kubevirt-ccm"}
        values: 1x19
    alert_rule_test:
      - { alertname: KubeVirtCCMNoLeader, eval_time: 14m }
      - alertname: KubeVirtCCMNoLeader
        eval_time: 15m
        exp_alerts:
          - exp_labels: *warning
            exp_annotations:
              summary: No replica of the cloud controller holds the Lease.
              description: Zones, Node deletions, drains and load balancers are not being kept up to date.

  - name: one replica loses the infra API server
    interval: 1m
    input_series:
      - series: kubevirt_ccm_informer_last_contact_timestamp_seconds{job="t/blue-kubevirt-ccm",pod="a",api="infra"}
        values: 0+60x3 180x9
      - series: kubevirt_ccm_informer_last_contact_timestamp_seconds{job="t/blue-kubevirt-ccm",pod="b",api="infra"}
        values: 0+60x12
      - series: kubevirt_ccm_informer_last_contact_timestamp_seconds{job="t/blue-kubevirt-ccm",pod="a",api="tenant"}
        values: 0+60x12
      - series: kubevirt_ccm_informer_last_contact_timestamp_seconds{job="t/red-kubevirt-ccm",api="tenant"}
        values: 0x12
    alert_rule_test:
      - { alertname: KubeVirtCCMAPIServerOutOfContact, eval_time: 9m }
      - alertname: KubeVirtCCMAPIServerOutOfContact
        eval_time: 10m
        exp_alerts:
          - exp_labels: { namespace: t, job: t/blue-kubevirt-ccm, tenant_cluster: blue, severity: warning, api: infra }
            exp_annotations:
              summary: The cloud controller cannot watch an API server.
              description: A watch on the infra API server has been out of contact for 7m 0s.

  - name: healthy watches that are scraped rarely
    interval: 4m
    input_series:
      - series: kubevirt_ccm_informer_last_contact_timestamp_seconds{job="t/blue-kubevirt-ccm",api="tenant",resource="nodes"}
        values: -3+240x5
    promql_expr_test:
      - { expr: 'ALERTS{alertname=~".*(OutOfContact|Unwatched)"}', eval_time: 7m }

  - name: one replica never reaches the tenant, then the other loses it
    interval: 1m
    input_series:
      - series: kubevirt_ccm_informer_last_contact_timestamp_seconds{job="t/blue-kubevirt-ccm",pod="a",api="tenant",resource="nodes"}
        values: 0x20
      - series: kubevirt_ccm_informer_last_contact_timestamp_seconds{job="t/blue-kubevirt-ccm",pod="b",api="tenant",resource="nodes"}
        values: 0+60x10 600x9
      - series: kubevirt_ccm_informer_last_contact_timestamp_seconds{job="t/blue-kubevirt-ccm",pod="b",api="infra",resource="nodes"}
        values: 0+60x20
      - series: kubevirt_ccm_informer_last_contact_timestamp_seconds{job="t/red-kubevirt-ccm",api="tenant",resource="nodes"}
        values: 0+60x20
    alert_rule_test:
      - { alertname: KubeVirtCCMNodesUnwatched, eval_time: 16m }
      - alertname: KubeVirtCCMNodesUnwatched
        eval_time: 17m
        exp_alerts:
          - exp_labels: { namespace: t, job: t/blue-kubevirt-ccm, tenant_cluster: blue, severity: critical }
            exp_annotations:
              summary: No replica of the cloud controller can watch the tenant's Nodes.
              description: For 7m 0s, no new Node has been seen or had its taint cleared.

  - name: drift that passes, then drift that stays, seen by both replicas
    interval: 1m
    input_series:
      - series: kubevirt_ccm_topology_drift_nodes{job="t/blue-kubevirt-ccm",pod="a"}
        values: 1 0 2x20
      - series: kubevirt_ccm_topology_drift_nodes{job="t/blue-kubevirt-ccm",pod="b"}
        values: 1 0 2x20
      - series: kubevirt_ccm_topology_drift_nodes{job="t/red-kubevirt-ccm"}
        values: 9x20
    alert_rule_test:
      - { alertname: KubeVirtCCMTopologyDrift, eval_time: 16m }
      - alertname: KubeVirtCCMTopologyDrift
        eval_time: 17m
        exp_alerts:
          - exp_labels: *warning
            exp_annotations:
              summary: Node labels do not match the hosts.
              description: The labels of 2 Node(s) do not say where their VMs run.

  - name: the leader holds deletions back
    interval: 1m
    input_series:
      - series: kubevirt_ccm_node_deletions_held{job="t/blue-kubevirt-ccm",pod="a"}
        values: 6x15 0
      - series: kubevirt_ccm_node_deletions_held{job="t/blue-kubevirt-ccm",pod="b"}
        values: 0x16
      - series: kubevirt_ccm_node_deletions_held{job="t/red-kubevirt-ccm"}
        values: 9x16
    alert_rule_test:
      - { alertname: KubeVirtCCMDeletionsHeld, eval_time: 14m }
      - alertname: KubeVirtCCMDeletionsHeld
        eval_time: 15m
        exp_alerts:
          - exp_labels: *warning
            exp_annotations:
              summary: Nodes without a VM are being kept.
              description: No Node matches a VMI, so 6 NotReady Node(s) are not deleted. The namespace may be wrong.
      - { alertname: KubeVirtCCMDeletionsHeld, eval_time: 16m }

  - name: a disruption budget blocks a drain, then lets it go
    interval: 1m
    input_series:
      - series: kubevirt_ccm_drains_blocked{job="t/blue-kubevirt-ccm"}
        values: 1x15 0
      - series: kubevirt_ccm_drains_blocked{job="t/red-kubevirt-ccm"}
        values: 9x16
    alert_rule_test:
      - { alertname: KubeVirtCCMDrainBlocked, eval_time: 14m }
      - alertname: KubeVirtCCMDrainBlocked
        eval_time: 15m
        exp_alerts:
          - exp_labels: *warning
            exp_annotations:
              summary: The tenant is holding up a host's drain.
              description: At least 1 VM(s) cannot leave their host yet.
      - { alertname: KubeVirtCCMDrainBlocked, eval_time: 16m }

  - name: a Service waits for an address, beside others that have one
    interval: 1m
    input_series:
      - series: kubevirt_ccm_load_balancers{job="t/blue-kubevirt-ccm",state="pending"}
        values: 2x15 0x20
      - series: kubevirt_ccm_load_balancers{job="t/blue-kubevirt-ccm",state="ready"}
        values: 5x36
      - series: kubevirt_ccm_load_balancers{job="t/red-kubevirt-ccm",state="pending"}
        values: 9x36
    alert_rule_test:
      - { alertname: KubeVirtCCMLoadBalancerPending, eval_time: 14m }
      - alertname: KubeVirtCCMLoadBalancerPending
        eval_time: 15m
        exp_alerts:
          - exp_labels: *warning
            exp_annotations:
              summary: LoadBalancer Services have no address.
              description: The infra cluster has given no address to 2 Service(s) of the tenant.
      - { alertname: KubeVirtCCMLoadBalancerPending, eval_time: 16m }

  - name: a move strands Pods, and a later one strands volumes alone
    interval: 1m
    input_series:
      - series: kubevirt_ccm_stranded_pods{job="t/blue-kubevirt-ccm"}
        values: 3x5 0x9
      - series: kubevirt_ccm_stranded_volumes{job="t/blue-kubevirt-ccm"}
        values: 0x7 3x7
      - series: kubevirt_ccm_stranded_pods{job="t/red-kubevirt-ccm"}
        values: 9x15
    alert_rule_test:
      - { alertname: KubeVirtCCMWorkloadsStranded, eval_time: 4m }
      - alertname: KubeVirtCCMWorkloadsStranded
        eval_time: 5m
        exp_alerts: &stranded
          - exp_labels: *warning
            exp_annotations:
              summary: Pods or volumes no longer fit where their Node runs.
              description: A VM has moved, and at least 3 Pod(s) or volume(s) cannot start there again.
      - { alertname: KubeVirtCCMWorkloadsStranded, eval_time: 6m }
      - { alertname: KubeVirtCCMWorkloadsStranded, eval_time: 13m, exp_alerts: *stranded }

  - name: an eviction is held for one reason and then another
    interval: 1m
    input_series:
      - series: kubevirt_ccm_drains_blocked{job="t/blue-kubevirt-ccm"}
        values: 0x17
      - series: kubevirt_ccm_held_evictions{job="t/blue-kubevirt-ccm",reason="Turn"}
        values: 2x7 stale
      - series: kubevirt_ccm_held_evictions{job="t/blue-kubevirt-ccm",reason="NoRoom"}
        values: _x8 2x7 stale
    alert_rule_test:
      - { alertname: KubeVirtCCMDrainBlocked, eval_time: 14m }
      - alertname: KubeVirtCCMDrainBlocked
        eval_time: 15m
        exp_alerts:
          - exp_labels: *warning
            exp_annotations:
              summary: The tenant is holding up a host's drain.
              description: At least 2 VM(s) cannot leave their host yet.
      - { alertname: KubeVirtCCMDrainBlocked, eval_time: 17m }

  - name: launcher Pods get past the webhook
    interval: 1m
    input_series:
      - series: kubevirt_ccm_unplaced_launcher_pods{job="t/blue-kubevirt-ccm"}
        values: 0x2 3x2 0x2
      - series: kubevirt_ccm_unplaced_launcher_pods{job="t/red-kubevirt-ccm"}
        values: 9x8
    alert_rule_test:
      - { alertname: KubeVirtCCMLauncherPodsUnplaced, eval_time: 3m }
      - alertname: KubeVirtCCMLauncherPodsUnplaced
        eval_time: 4m
        exp_alerts:
          - exp_labels: *warning
            exp_annotations:
              summary: VMs are starting or moving without the placement webhook.
              description: In the last hour, 3 launcher Pod(s) got past it.
      - { alertname: KubeVirtCCMLauncherPodsUnplaced, eval_time: 6m }

  - name: a host dies, and its worker stays down
    interval: 1m
    input_series:
      - series: kubevirt_ccm_longest_problem_seconds{job="t/blue-kubevirt-ccm",pod="a",reason="HostDown"}
        values: 0+60x11 stale
      # This replica was restarted meanwhile.
      - series: kubevirt_ccm_longest_problem_seconds{job="t/blue-kubevirt-ccm",pod="b",reason="HostDown"}
        values: 0+60x5 0+60x5 stale
      - series: kubevirt_ccm_longest_problem_seconds{job="t/red-kubevirt-ccm",reason="VMDown"}
        values: 900x12
    alert_rule_test:
      - { alertname: KubeVirtCCMTenantDegraded, eval_time: 10m }
      - alertname: KubeVirtCCMTenantDegraded
        eval_time: 11m
        exp_alerts:
          - exp_labels:
              { namespace: t, job: t/blue-kubevirt-ccm, tenant_cluster: blue, severity: warning, reason: HostDown }
            exp_annotations:
              summary: A tenant's worker is down, or its Service gets no traffic.
              description: This has lasted for 11m 0s. The reason is HostDown.
      - { alertname: KubeVirtCCMTenantDegraded, eval_time: 12m }

  - name: workers restart one after another, beside problems that have alerts of their own
    interval: 1m
    input_series:
      - series: kubevirt_ccm_longest_problem_seconds{job="t/blue-kubevirt-ccm",reason="VMDown"}
        values: 0+60x4 0+60x4 0+60x4 0+60x4
      - series: kubevirt_ccm_longest_problem_seconds{job="t/blue-kubevirt-ccm",reason="NodeUninitialized"}
        values: 900x19
      - series: kubevirt_ccm_longest_problem_seconds{job="t/blue-kubevirt-ccm",reason="WorkloadsStranded"}
        values: 900x19
      - series: kubevirt_ccm_longest_problem_seconds{job="t/blue-kubevirt-ccm",reason="LoadBalancerPending"}
        values: 900x19
    alert_rule_test:
      - { alertname: KubeVirtCCMTenantDegraded, eval_time: 19m }
