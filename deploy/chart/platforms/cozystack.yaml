# A Cozystack Kubernetes application. clusterName is its Helm release: kubernetes-<application name>.
# Cozystack's chart always runs its own controller, and must be changed first: see docs/platforms.md.
tenantKubeconfig:
  secretName: '{{ include "kubevirt-ccm.clusterName" . }}-admin-kubeconfig'
  key: super-admin.svc
config:
  infraLabels:
    apps.cozystack.io/application.group: apps.cozystack.io
    apps.cozystack.io/application.kind: Kubernetes
    apps.cozystack.io/application.name: '{{ include "kubevirt-ccm.clusterName" . | trimPrefix "kubernetes-" }}'
    internal.cozystack.io/tenantresource: 'true'
  loadBalancer:
    creationPollTimeout: 60
    selectorless: true
    enableEPSController: true
  # Cozystack's CAPK live-migrates an evicted VM that can.
  hostDrain:
    external: migrates
rbac:
  # admission.enabled needs watch.
  hosts: get
podLabels:
  policy.cozystack.io/allow-to-apiserver: 'true'
alerts:
  operator: victoriametrics
  rules:
    # Every tenant's vmalert loads this rule, and most have never stored the controller's metrics.
    KubeVirtCCMDown: { seenWithin: 7d }
