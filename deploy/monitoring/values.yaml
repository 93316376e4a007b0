# The scrapes come with the controllers: alerts.scrapeOnly in deploy/chart, and scrape.enabled in deploy/fleet.
alerts:
  enabled: true
  # prometheus: a PrometheusRule. victoriametrics: a VMRule.
  operator: prometheus
  # One copy of the rules in each of these. Empty: one in the release's namespace. OpenShift lets a rule see only its own
  # namespace, so there it must list those in which the controllers run.
  namespaces: []
  # On that object, for the operator's selectors.
  labels: {}
  # On every alert, for routing.
  ruleLabels: {}
  # Where you serve docs/runbook.md. Each alert links to its section.
  runbookURL: ''
  # docs/runbook.md says what each threshold counts.
  rules:
    KubeVirtCCMNodeUninitialized: { enabled: true, severity: critical, threshold: 120, for: 0s }
    KubeVirtCCMTaintClearingSlow: { enabled: true, severity: warning, threshold: 10, for: 0s }
    # A Deployment with no Pod left is missed for seenWithin, and then forgotten.
    KubeVirtCCMDown: { enabled: true, severity: critical, for: 5m, seenWithin: 1h }
    KubeVirtCCMNodesUnwatched: { enabled: true, severity: critical, threshold: 60, for: 5m }
    KubeVirtCCMNoLeader: { enabled: true, severity: warning, for: 5m }
    KubeVirtCCMAPIServerOutOfContact: { enabled: true, severity: warning, threshold: 60, for: 5m }
    KubeVirtCCMTopologyDrift: { enabled: true, severity: warning, threshold: 0, for: 15m }
    KubeVirtCCMDeletionsHeld: { enabled: true, severity: warning, threshold: 0, for: 15m }
    KubeVirtCCMDrainBlocked: { enabled: true, severity: warning, threshold: 0, for: 15m }
    KubeVirtCCMLauncherPodsUnplaced: { enabled: true, severity: warning, threshold: 0, for: 1m }
    KubeVirtCCMDrainsUnprotected: { enabled: true, severity: warning, for: 2m }
    KubeVirtCCMLoadBalancerPending: { enabled: true, severity: warning, threshold: 0, for: 15m }
    KubeVirtCCMTenantDegraded: { enabled: true, severity: warning, threshold: 600, for: 0s }
    KubeVirtCCMWorkloadsStranded: { enabled: true, severity: warning, threshold: 0, for: 5m }
    # Ignore NoVMs if your Clusters may have no workers for long.
    KubeVirtCCMTenantUnserved: { enabled: true, severity: warning, for: 15m, ignoreReasons: [] }

dashboards:
  enabled: true
  # ConfigMap, for Grafana's sidecar, or GrafanaDashboard, for the Grafana operator.
  kind: ConfigMap
  labels:
    grafana_dashboard: '1'
  # The rest is for GrafanaDashboard alone. Empty matchLabels: every Grafana.
  instanceSelector:
    matchLabels: {}
  allowCrossNamespaceImport: false
  folder: ''
