# A hosted control plane's namespace, with no cluster-wide right: hosts are not read, so Nodes get no zone.
# clusterName is the HostedControlPlane's cluster.x-k8s.io/cluster-name label.
tenantKubeconfig:
  secretName: service-network-admin-kubeconfig
  key: kubeconfig
config:
  # HyperShift also sets hypershift.openshift.io/infra-id under infraLabels.
  instancesV2:
    zoneAndRegionEnabled: false
  loadBalancer:
    # HyperShift writes the EndpointSlices itself.
    selectorless: true
  # HyperShift's CAPK live-migrates an evicted VM that can.
  hostDrain:
    external: migrates
