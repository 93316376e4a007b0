# A Cluster asks for one of these with the label ccm.kubevirt.io/profile (docs/fleet.md). The roles follow them.
# Empty: one named default, as below. platforms/ has one for each platform, and several files can be given at once.
profiles: {}
#  default:
#    # With '*' or 'prefix*' the roles let the fleet read any Secret whose name it knows. With plain names they let it
#    # read Secrets and write only there.
#    namespaces: ['*']
#    kubeconfigSecret: { name: '{cluster}-kubeconfig', key: value }
#    mode: replace
#    memoryBudget: 64Mi
#    config: {}

# One Deployment for each, in place of the single one. Every labelled Cluster should fit one selector.
shards: {}
#  a: { clusterSelector: 'shard!=b' }
#  b: { clusterSelector: 'shard=b', replicas: 3, resources: { limits: { memory: 2Gi } } }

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
  # Keeps patch on VMs after a profile's topology.keepZone goes back to never, until the affinities are gone.
  undoKeepZone: false
  # OpenShift's extra right for writing EndpointSlices. auto grants it where Helm sees OpenShift's APIs.
  restrictedEndpointSlices: auto

reports:
  # The CRD of TenantReports is upgraded and removed with the release, and the reports with it. One release can own it.
  installCRD: true

# The webhooks that place VMs and make a drain of their host safe (docs/drain.md).
admission:
  # While no replica answers, VMs cannot be evicted from the profiles' namespaces; with '*' there, they go unprotected.
  enabled: true
  port: 9443
  # Without cert-manager, the chart makes the certificate.
  certManager:
    enabled: false
    # An issuer that gives a ca.crt. Empty: one of the release's own.
    issuerRef: {}

metricsPort: 8080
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
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 1Gi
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

# The alerts and dashboards are in deploy/monitoring.
scrape:
  # Needs the CRDs of the operator below.
  enabled: false
  # prometheus: a PodMonitor. victoriametrics: a VMPodScrape.
  operator: prometheus
  # Below 5m, or Prometheus drops the series between scrapes.
  interval: 30s
  # On that object, for the operator's selectors.
  labels: {}
