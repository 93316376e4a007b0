# The cluster is named after the release.

cloudProvider:
  # Adds the controller, which labels the existing workers in place. No worker is replaced.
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
  replicas: 3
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
