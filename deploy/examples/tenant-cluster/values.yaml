# The cluster is named after the release.

cloudProvider:
  # Has a fleet serve the Cluster with this profile, such as kamaji. No worker is replaced.
  profile: ''
  # Adds a controller of the Cluster's own instead.
  enabled: false
  # Gives the kubelets --cloud-provider=external. Changing it replaces every worker. Run `doctor` first.
  externalKubelet: false

# v1beta2 needs Cluster API v1.11. auto takes it, unless Helm sees that the cluster serves only v1beta1.
# Changing it replaces no worker.
clusterAPI: auto

kubernetesVersion: v1.32.1
podCIDR: 10.244.0.0/16
serviceCIDR: 10.128.0.0/16

controlPlane:
  # controlplane.cluster.x-k8s.io/v1alpha1 for Kamaji's Cluster API provider before v0.20.
  apiVersion: controlplane.cluster.x-k8s.io/v1alpha2
  replicas: 2
  dataStoreName: default
  serviceType: LoadBalancer

workers:
  # One pool for each, whose VMs stay in that zone. Empty: one pool, spread over all zones.
  # It needs the webhooks: cloudProvider.profile, or kubevirt-ccm.admission.enabled.
  zones: []
  # The region of those zones, if their Nodes get one.
  region: ''
  # Of each pool.
  replicas: 3
  # As { min: 0, max: 10 }: leaves each pool's size to cluster-autoscaler.
  autoscaling: {}
  cores: 2
  memory: 4Gi
  # A container disk of your own that fits kubernetesVersion and bootstrap.
  image: worker-disk:v1.32.1
  # kubeadm | talos
  bootstrap: kubeadm
  # For talos: the workers' machine config. Kamaji has no Talos control plane from which to generate one.
  talosConfig: ''

# Values of deploy/chart.
kubevirt-ccm:
  clusterName: '{{ .Release.Name }}'
  tenantKubeconfig:
    secretName: '{{ .Release.Name }}-admin-kubeconfig'
    key: admin.svc
