# A hosted control plane's namespace, with no cluster-wide right: hosts are not read, so Nodes get no zone.
# clusterName is the HostedControlPlane's cluster.x-k8s.io/cluster-name label.
tenantKubeconfig:
  secretName: service-network-admin-kubeconfig
  key: kubeconfig
config:
  # Add hypershift.openshift.io/infra-id under infraLabels: HyperShift finds its load balancers by that label.
  instancesV2:
    zoneAndRegionEnabled: false
  loadBalancer:
    # HyperShift writes the EndpointSlices itself.
    selectorless: true
