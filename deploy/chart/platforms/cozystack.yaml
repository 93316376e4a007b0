# A Cozystack Kubernetes application. clusterName is its Helm release: kubernetes-<application name>.
# Add `mode: beside` to keep Cozystack's own controller for Services.
tenantKubeconfig:
  secretName: '{{ include "kubevirt-ccm.clusterName" . }}-admin-kubeconfig'
  key: super-admin.svc
config:
  # Cozystack also sets apps.cozystack.io/application.name, to the name of the application.
  infraLabels:
    apps.cozystack.io/application.group: apps.cozystack.io
    apps.cozystack.io/application.kind: Kubernetes
    internal.cozystack.io/tenantresource: 'true'
  loadBalancer:
    creationPollTimeout: 60
    selectorless: true
    enableEPSController: true
rbac:
  hosts: get
podLabels:
  policy.cozystack.io/allow-to-apiserver: 'true'
alerts:
  operator: victoriametrics
