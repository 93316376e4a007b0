# Cases that only the monitoring chart's rules have. The fleet's shards are the jobs f/a and f/b.
tests:
  - name: a shard and a tenant's release go, while another shard stays
    interval: 1m
    input_series:
      - series: kubevirt_ccm_build_info{namespace="f",job="f/a"}
        values: 1x1 stale
      - series: kubevirt_ccm_build_info{namespace="f",job="f/b"}
        values: 1x70
      - series: kubevirt_ccm_build_info{namespace="t",job="t/blue",tenant_namespace="t",tenant_cluster="blue"}
        values: 1x1 stale
      - series: kubevirt_ccm_fleet_tenant{job="f/b",tenant_namespace="other",tenant_cluster="blue",state="Serving"}
        values: 1x70
      # The release's Deployment is still there, with no Pod.
      - series: kube_deployment_created{namespace="t",deployment="blue"}
        values: 1x70
    alert_rule_test:
      - { alertname: KubeVirtCCMDown, eval_time: 6m }
      - alertname: KubeVirtCCMDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: { namespace: f, job: f/a, severity: critical }
            exp_annotations: &down
              summary: No replica of the cloud controller reports.
              description:
                New Nodes may be keeping their uninitialized taint, and no other alert of this release can fire.
          - &blueDown
            exp_labels: { namespace: t, job: t/blue, tenant_namespace: t, tenant_cluster: blue, severity: critical }
            exp_annotations: *down
      - { alertname: KubeVirtCCMDown, eval_time: 65m }

  - name: a release's Pods have never answered, nor have those of another program
    interval: 1m
    input_series:
      - series: up{namespace="t",job="t/blue",tenant_namespace="t",tenant_cluster="blue",app_kubernetes_io_name="kubevirt-ccm"}
        values: 0x5
      - series: up{namespace="t",job="t/web",app_kubernetes_io_name="web"}
        values: 0x5
    alert_rule_test:
      - { alertname: KubeVirtCCMDown, eval_time: 5m, exp_alerts: [*blueDown] }

  - name: one tenant moves to the fleet, and another is uninstalled
    interval: 1m
    input_series:
      - series: kubevirt_ccm_build_info{namespace="t",job="t/blue",tenant_namespace="t",tenant_cluster="blue"}
        values: 1x1 stale
      - series: kubevirt_ccm_fleet_tenant{job="f/a",tenant_namespace="t",tenant_cluster="blue",state="Serving"}
        values: 1x10
      - series: kubevirt_ccm_build_info{namespace="t",job="t/red",tenant_namespace="t",tenant_cluster="red"}
        values: 1x1 stale
      - series: kube_deployment_created{namespace="t",deployment="red"}
        values: 1x1 stale
      - series: kube_deployment_created{namespace="t",deployment="web"}
        values: 1x10
    alert_rule_test:
      - { alertname: KubeVirtCCMDown, eval_time: 10m }

  - name: a release goes together with kube-state-metrics, which is no sign of an uninstall
    interval: 1m
    input_series:
      - series: kubevirt_ccm_build_info{namespace="t",job="t/blue",tenant_namespace="t",tenant_cluster="blue"}
        values: 1x1 stale
      - series: kube_deployment_created{namespace="t",deployment="blue"}
        values: 1x1 stale
    alert_rule_test:
      - { alertname: KubeVirtCCMDown, eval_time: 10m, exp_alerts: [*blueDown] }

  - name: a storage has only other programs' metrics, as a Cozystack tenant's has
    interval: 1m
    input_series:
      - series: leader_election_master_status{job="kube-scheduler"}
        values: 0x10
    alert_rule_test:
      - { alertname: KubeVirtCCMDown, eval_time: 10m }
      - { alertname: KubeVirtCCMNoLeader, eval_time: 10m }

  - name: the fleet stands by while a tenant's own release still leads
    interval: 1m
    input_series:
      - series: kubevirt_ccm_build_info{job="f/a"}
        values: 1x10
      - series: leader_election_master_status{job="f/a",tenant_namespace="t",tenant_cluster="blue"}
        values: 0x10
      - series: kubevirt_ccm_build_info{job="t/blue",tenant_namespace="t",tenant_cluster="blue"}
        values: 1x10
      - series: leader_election_master_status{job="t/blue",tenant_namespace="t",tenant_cluster="blue"}
        values: 1x10
    alert_rule_test:
      - { alertname: KubeVirtCCMNoLeader, eval_time: 10m }

  - name: a shard loses the infra cluster, which is one alert and not one a tenant
    interval: 1m
    input_series:
      - series: kubevirt_ccm_informer_last_contact_timestamp_seconds{namespace="f",job="f/a",api="infra"}
        values: 0x7
      - series: kubevirt_ccm_informer_last_contact_timestamp_seconds{namespace="f",job="f/a",api="tenant",tenant_namespace="t",tenant_cluster="blue"}
        values: 0+60x7
    alert_rule_test:
      - alertname: KubeVirtCCMAPIServerOutOfContact
        eval_time: 7m
        exp_alerts:
          - exp_labels: { namespace: f, job: f/a, api: infra, severity: warning }
            exp_annotations:
              summary: The cloud controller cannot watch an API server.
              description: A watch on the infra API server has been out of contact for 7m 0s.

  - name: of five Clusters one is served, one paused, one ignored, one lacks its Secret and one fits no shard
    interval: 1m
    input_series:
      - series: kubevirt_ccm_fleet_tenant{namespace="f",job="f/a",tenant_namespace="u",tenant_cluster="blue",profile="p",state="Serving"}
        values: 1x16
      - series: kubevirt_ccm_fleet_tenant{namespace="f",job="f/b",tenant_namespace="u",tenant_cluster="blue",profile="p",state="OtherShard"}
        values: 1x16
      - series: kubevirt_ccm_fleet_tenant{namespace="f",job="f/a",tenant_namespace="t",tenant_cluster="moving",profile="p",state="Paused"}
        values: 1x16
      - series: kubevirt_ccm_fleet_tenant{namespace="f",job="f/a",tenant_namespace="t",tenant_cluster="empty",profile="p",state="NoVMs"}
        values: 1x16
      - series: kubevirt_ccm_fleet_tenant{namespace="f",job="f/b",tenant_namespace="t",tenant_cluster="empty",profile="p",state="OtherShard"}
        values: 1x16
      - series: kubevirt_ccm_fleet_tenant{namespace="f",job="f/a",tenant_namespace="t",tenant_cluster="blue",profile="p",state="SecretMissing"}
        values: 1x15 stale
      - series: kubevirt_ccm_fleet_tenant{namespace="f",job="f/a",tenant_namespace="t",tenant_cluster="blue",profile="p",state="Serving"}
        values: _x16 1
      - series: kubevirt_ccm_fleet_tenant{namespace="f",job="f/b",tenant_namespace="t",tenant_cluster="blue",profile="p",state="OtherShard"}
        values: 1x16
      - series: kubevirt_ccm_fleet_tenant{namespace="f",job="f/a",tenant_namespace="t",tenant_cluster="lost",profile="p",state="OtherShard"}
        values: 1x16
      - series: kubevirt_ccm_fleet_tenant{namespace="f",job="f/b",tenant_namespace="t",tenant_cluster="lost",profile="p",state="OtherShard"}
        values: 1x16
    alert_rule_test:
      - { alertname: KubeVirtCCMTenantUnserved, eval_time: 14m }
      - alertname: KubeVirtCCMTenantUnserved
        eval_time: 15m
        exp_alerts:
          - exp_labels:
              {
                namespace: f,
                tenant_namespace: t,
                tenant_cluster: blue,
                profile: p,
                reason: SecretMissing,
                severity: warning,
              }
            exp_annotations:
              summary: No shard of the fleet serves a labelled Cluster.
              description: New Nodes of t/blue keep their taint. The reason is SecretMissing.
          - &lost
            exp_labels:
              {
                namespace: f,
                tenant_namespace: t,
                tenant_cluster: lost,
                profile: p,
                reason: OtherShard,
                severity: warning,
              }
            exp_annotations:
              summary: No shard of the fleet serves a labelled Cluster.
              description: New Nodes of t/lost keep their taint. The reason is OtherShard.
      - { alertname: KubeVirtCCMTenantUnserved, eval_time: 16m, exp_alerts: [*lost] }

  - name: a suspended tenant is seen during two of its tries, and then fits its budget
    interval: 1m
    input_series:
      - series: kubevirt_ccm_fleet_tenant{namespace="f",job="f/a",tenant_namespace="t",tenant_cluster="blue",profile="p",state="TenantSuspended"}
        values: 1x3 stale 1x6 stale 1x3 stale
      - series: kubevirt_ccm_fleet_tenant{namespace="f",job="f/a",tenant_namespace="t",tenant_cluster="blue",profile="p",state="Serving"}
        values: _x4 1 stale _x6 1 stale _x3 1x9
    alert_rule_test:
      - alertname: KubeVirtCCMTenantUnserved
        eval_time: 15m
        exp_alerts:
          - exp_labels:
              {
                namespace: f,
                tenant_namespace: t,
                tenant_cluster: blue,
                profile: p,
                reason: TenantSuspended,
                severity: warning,
              }
            exp_annotations:
              summary: No shard of the fleet serves a labelled Cluster.
              description: New Nodes of t/blue keep their taint. The reason is TenantSuspended.
      - { alertname: KubeVirtCCMTenantUnserved, eval_time: 23m }

  - name: webhooks stop answering, and only those that fail open and are still installed count
    interval: 1m
    input_series:
      - series: kubevirt_ccm_eviction_webhook_fails_open{namespace="f",job="f/dead"}
        values: 1x4 stale
      - series: kubevirt_ccm_build_info{namespace="f",job="f/dead"}
        values: 1x4 stale
      - series: kube_deployment_created{namespace="f",deployment="dead",job="state"}
        values: 1x12
      - series: kubevirt_ccm_eviction_webhook_fails_open{namespace="f",job="f/closed"}
        values: 0x4 stale
      - series: kubevirt_ccm_build_info{namespace="f",job="f/closed"}
        values: 1x4 stale
      - series: up{namespace="f",job="f/closed"}
        values: 1x4 0x7
      - series: kubevirt_ccm_eviction_webhook_fails_open{namespace="f",job="f/uninstalled"}
        values: 1x4 stale
      - series: kubevirt_ccm_build_info{namespace="f",job="f/uninstalled"}
        values: 1x4 stale
      - series: kubevirt_ccm_eviction_webhook_fails_open{namespace="f",job="f/cut-off"}
        values: 1x12
      - series: kubevirt_ccm_build_info{namespace="f",job="f/cut-off"}
        values: 1x12
      - series: up{namespace="f",job="f/cut-off"}
        values: 1x12
      - series: kubevirt_ccm_unplaced_launcher_pods{namespace="f",job="f/cut-off"}
        values: 0x4 1x7
    alert_rule_test:
      - { alertname: KubeVirtCCMDrainsUnprotected, eval_time: 4m }
      - alertname: KubeVirtCCMDrainsUnprotected
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: f, job: f/dead }
            exp_annotations: &unprotected
              summary: The eviction webhook does not answer, and fails open.
              description: A drain of a host now stops or moves VMs with no regard for their tenants.
          - exp_labels: { severity: warning, namespace: f, job: f/cut-off }
            exp_annotations: *unprotected
