# On Cozystack every tenant's vmalert loads the release's rules, and queries a storage of its own.
tests:
  - name: a storage that has never held the release
    interval: 1m
    input_series:
      - series: kubevirt_ccm_build_info{job="t/red-kubevirt-ccm"}
        values: 1x1 stale
    alert_rule_test:
      - { alertname: KubeVirtCCMDown, eval_time: 10m }

  - name: the storage that held it, until its Pods went
    interval: 1m
    input_series:
      - series: kubevirt_ccm_build_info{job="t/blue-kubevirt-ccm"}
        values: 1x9 stale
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
      - { alertname: KubeVirtCCMDown, eval_time: 120m, exp_alerts: *down }

  - name: the storage that scrapes it, while its Pods have never answered
    interval: 1m
    input_series:
      - series: up{job="t/blue-kubevirt-ccm"}
        values: 0x5
    alert_rule_test:
      - { alertname: KubeVirtCCMDown, eval_time: 5m, exp_alerts: *down }
