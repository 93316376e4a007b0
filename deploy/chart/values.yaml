# false renders nothing.
enabled: true

# The tenant cluster: the cluster.x-k8s.io/cluster-name label of its VMIs. Required. May be a template.
clusterName: ''

# replace: serve Nodes and Services, under the Lease of cloud-provider-kubevirt.
# beside: serve Nodes under the Lease kubevirt-ccm, and leave Services to cloud-provider-kubevirt.
mode: replace

# As --controllers. Empty: all that the mode allows.
controllers: []

# The cloud config (docs/configuration.md). The roles follow what it switches on.
# The values under infraLabels and infraAnnotations may be templates.
config: {}

# The Secret may be missing or empty at first, and may be rotated. The name may be a template.
tenantKubeconfig:
  secretName: '{{ include "kubevirt-ccm.clusterName" . }}-kubeconfig'
  key: value

# Only for VMs that run in another cluster than this release. No infra roles are rendered then.
infraKubeconfig:
  secretName: ''
  key: kubeconfig

# In the tenant. An empty name follows the mode.
lease:
  name: ''
  namespace: kube-system

# No image is published: build the Dockerfile and push it to a registry of your own.
image:
  repository: kubevirt-ccm
  # Empty: the chart's appVersion.
  tag: ''
  digest: ''
  pullPolicy: IfNotPresent
imagePullSecrets: []

serviceAccount:
  create: true
  # Empty: named after the release.
  name: ''

rbac:
  create: true
  # watch: host changes are seen at once. get: hosts cannot be listed, and changes are seen within a minute.
  hosts: watch
  # Keeps patch on VMs after config.topology.keepZone goes back to never, until the affinities have been removed.
  undoKeepZone: false
  # OpenShift's extra right for writing EndpointSlices. auto grants it where Helm sees OpenShift's APIs.
  restrictedEndpointSlices: auto

tenantRBAC:
  # true renders only the roles to apply to the tenant cluster.
  render: false
  subjects:
    - apiGroup: rbac.authorization.k8s.io
      kind: User
      name: kubevirt-ccm

# The webhooks that place VMs and make a drain of their host safe (docs/drain.md).
admission:
  # Needs the VMs in this cluster, and rbac.hosts: watch.
  enabled: false
  port: 9443
  # Without cert-manager, the chart makes the certificate.
  certManager:
    enabled: false
    # An issuer that gives a ca.crt. Empty: one of the release's own.
    issuerRef: {}

metricsPort: 8080
# HTTPS with delegated authentication, as cloud-provider-kubevirt serves on 10258. 0 is off.
securePort: 0
logFormat: text
verbosity: 0
extraArgs: []
extraEnv: []

networkPolicy:
  # Keeps guests from the metrics port.
  enabled: true
  # Who may scrape, as NetworkPolicy peers. Empty: every Pod that is not a VM's.
  from: []

replicas: 2
podDisruptionBudget:
  enabled: true
resources:
  requests:
    cpu: 25m
    memory: 128Mi
  limits:
    memory: 512Mi
podLabels: {}
podAnnotations: {}
priorityClassName: ''
nodeSelector: {}
tolerations: []
# Empty: prefer different hosts and zones for the replicas.
affinity: {}

# No runAsUser: the image has a numeric user, and OpenShift assigns its own.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

alerts:
  # Needs the CRDs of the operator below.
  enabled: false
  # true renders the scrape without rules, for clusters that have deploy/monitoring.
  scrapeOnly: false
  # prometheus: PodMonitor and PrometheusRule. victoriametrics: VMPodScrape and VMRule.
  operator: prometheus
  # Below 5m, or Prometheus drops the series between scrapes.
  scrapeInterval: 30s
  # On the two objects, for the operator's selectors.
  labels: {}
  # On every alert, for routing.
  ruleLabels: {}
  # Where you serve docs/runbook.md. Each alert links to its section.
  runbookURL: ''
  # docs/runbook.md says what each threshold counts.
  rules:
    KubeVirtCCMNodeUninitialized: { enabled: true, severity: critical, threshold: 120, for: 0s }
    KubeVirtCCMTaintClearingSlow: { enabled: true, severity: warning, threshold: 10, for: 0s }
    # With seenWithin, such as 7d, it fires only in a storage that has a target of this release, or a sample that recent.
    KubeVirtCCMDown: { enabled: true, severity: critical, for: 5m, seenWithin: '' }
    KubeVirtCCMNodesUnwatched: { enabled: true, severity: critical, threshold: 60, for: 5m }
    KubeVirtCCMNoLeader: { enabled: true, severity: warning, for: 5m }
    KubeVirtCCMAPIServerOutOfContact: { enabled: true, severity: warning, threshold: 60, for: 5m }
    KubeVirtCCMTopologyDrift: { enabled: true, severity: warning, threshold: 0, for: 15m }
    KubeVirtCCMDeletionsHeld: { enabled: true, severity: warning, threshold: 0, for: 15m }
    KubeVirtCCMDrainBlocked: { enabled: true, severity: warning, threshold: 0, for: 15m }
    KubeVirtCCMLauncherPodsUnplaced: { enabled: true, severity: warning, threshold: 0, for: 1m }
    KubeVirtCCMLoadBalancerPending: { enabled: true, severity: warning, threshold: 0, for: 15m }
    KubeVirtCCMTenantDegraded: { enabled: true, severity: warning, threshold: 600, for: 0s }
    KubeVirtCCMWorkloadsStranded: { enabled: true, severity: warning, threshold: 0, for: 5m }

# One dashboard shows every release, so turn it on in one of them. deploy/monitoring has it too.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: '1'
