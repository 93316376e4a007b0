# The controller for the Cozystack application `shop` of the tenant `tenant-blue`. See docs/platforms.md first.
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: ccm-shop
  namespace: tenant-blue
spec:
  interval: 10m
  chart:
    spec:
      chart: deploy/chart
      # Your copy of this repository.
      sourceRef: { kind: GitRepository, name: kubevirt-ccm, namespace: cozy-public }
      reconcileStrategy: Revision
      # This list takes the place of the chart's defaults, so it must name them.
      valuesFiles: [deploy/chart/values.yaml, deploy/chart/platforms/cozystack.yaml]
  # The Pods are not Ready until the tenant's control plane is, which can take longer than Flux waits.
  install: { disableWait: true }
  upgrade: { disableWait: true }
  values:
    clusterName: kubernetes-shop
    image: { repository: registry.example/team/kubevirt-ccm }
    alerts: { enabled: true }
